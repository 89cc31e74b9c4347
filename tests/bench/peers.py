"""One measurement of a peer, printed as JSON. Runs in the peers' own environment.

Usage: peers.py NAME SEED
"""

import json
import random
import sys
import time

import numpy as np


def xcsf_gridworld(seed):
    """The paper's parameters, with the same exploration, measured once the population is full."""
    import xcsf

    system = xcsf.XCS(
        x_dim=2, y_dim=1, n_actions=4, omp_num_threads=1, random_state=seed + 1, pop_init=False,
        pop_size=5000, gamma=0.95, p_explore=0.1, e0=0.05, alpha=0.1, nu=5, beta=0.2, delta=0.1,
        theta_del=50, theta_sub=50,
        ea={"theta_ea": 50, "p_crossover": 0.8, "subsumption": True},
        condition={"type": "hyperrectangle_csr", "args": {"min": 0, "max": 1, "spread_min": 0.1}},
        prediction={"type": "nlms_linear", "args": {"x0": 1, "eta": 0.2, "evolve_eta": False}},
    )  # fmt: skip
    rng = random.Random(seed)

    def episode():
        state = np.array([rng.random(), rng.random()])
        system.init_trial()
        for step in range(1, 1001):  # noqa: B007
            system.init_step()
            action = system.decision(state, True)
            move = 0.05 if action % 2 else -0.05
            state[action // 2] = min(max(state[action // 2] + move, 0.0), 1.0)
            done = bool(min(state[0], state[1]) > 0.95)
            system.update(0.0 if done else -0.5, done)
            system.end_step()
            if done:
                break
        system.end_trial()
        return step

    while system.pset_num() < 5000:
        episode()
    return timed(episode, 2.0) | {"match_set": system.mset_size()}


def tile_coder_mountain_car(seed):
    """One-step Sarsa on 10 tilings of 8 by 8 tiles, in the least code that will do."""
    from PyFixedReps import TileCoder, TileCoderConfig
    from PyRlEnvs.domains.MountainCar import GymMountainCar

    ranges = [(-1.2, 0.6), (-0.07, 0.07)]
    coder = TileCoder(TileCoderConfig(tiles=8, tilings=10, dims=2, input_ranges=ranges))
    env, weights = GymMountainCar(seed=seed), np.zeros((3, coder.features()))

    def episode():
        tiles = coder.get_indices(env.start())
        values = weights[:, tiles].sum(axis=1)
        action = values.argmax()
        for step in range(1, 1001):  # noqa: B007
            state, reward, done, *_ = env.step(action)
            next_tiles = coder.get_indices(state)
            next_values = weights[:, next_tiles].sum(axis=1)
            next_action = next_values.argmax()
            target = reward if done else reward + next_values[next_action]
            weights[action, tiles] += 0.02 * (target - values[action])
            if done:
                break
            tiles, values, action = next_tiles, next_values, next_action
        return step

    episode()  # it compiles on first use
    return timed(episode, 1.5)


def gymnasium_alone(env_id, seed):
    """Random actions, drawn beforehand."""
    import gymnasium

    env = gymnasium.make(env_id)
    env.reset(seed=seed)
    actions = np.random.default_rng(seed).integers(3, size=1000).tolist()

    def episode():
        env.reset()
        for step, action in enumerate(actions, 1):  # noqa: B007
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                break
        return step

    return timed(episode, 1.0) | {"reached": None}


def timed(episode, seconds):
    lengths, began = [], time.process_time()
    while time.process_time() - began < seconds:
        lengths.append(episode())
    rate = sum(lengths) / (time.process_time() - began)
    return {"rate": rate, "reached": float(np.mean(lengths[-50:]))}


PEERS = {
    "xcsf": xcsf_gridworld,
    "PyFixedReps + PyRlEnvs": tile_coder_mountain_car,
    "MountainCar-v0 alone": lambda seed: gymnasium_alone("MountainCar-v0", seed),
    "Acrobot-v1 alone": lambda seed: gymnasium_alone("Acrobot-v1", seed),
}

if __name__ == "__main__":
    print(json.dumps(PEERS[sys.argv[1]](int(sys.argv[2]))))
