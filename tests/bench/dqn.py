"""One seed of Stable-Baselines3's DQN on one thread. It runs in the peer's own environment.

Usage: dqn.py ENV SEED PREFIX STEPS EPISODES EVERY TESTS. It plays TESTS frozen episodes after each
EVERY steps, and EPISODES at the end. Writes PREFIX.monitor.csv, and then PREFIX.json.
"""

import json
import sys
import time
from pathlib import Path

import gymnasium
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

# RL Baselines3 Zoo 2.9.2 has these for both Acrobot-v1 and LunarLander-v3.
ZOO = {
    "learning_rate": 6.3e-4, "batch_size": 128, "buffer_size": 50000, "learning_starts": 0,
    "gamma": 0.99, "target_update_interval": 250, "train_freq": 4, "gradient_steps": -1,
    "exploration_fraction": 0.12, "exploration_final_eps": 0.1,
    "policy_kwargs": {"net_arch": [256, 256]},
}  # fmt: skip


def mean_return(episodes):
    fresh = Monitor(gymnasium.make(name))
    fresh.reset(seed=10**6)
    return float(evaluate_policy(model, fresh, episodes, deterministic=True)[0])


class Curve(BaseCallback):
    """Tests the model now and then, with the clock stopped."""

    def _on_training_start(self):
        self.points, self.cpu_seconds, self.since = [], 0.0, time.process_time()

    def _on_step(self):
        if self.num_timesteps % every == 0:
            self.cpu_seconds += time.process_time() - self.since
            self.points.append({"cpu_seconds": self.cpu_seconds, "return": mean_return(tests)})
            self.since = time.process_time()
        return True


name, seed, prefix = sys.argv[1:4]
steps, episodes, every, tests = map(int, sys.argv[4:])
torch.set_num_threads(1)
env = Monitor(gymnasium.make(name), f"{prefix}.monitor.csv")
model = DQN("MlpPolicy", env, seed=int(seed), device="cpu", **ZOO)
model.learn(steps, curve := Curve())
env.close()
result = {"cpu_seconds": curve.cpu_seconds, "return": mean_return(episodes), "curve": curve.points}
Path(f"{prefix}.json").write_text(json.dumps(result))
