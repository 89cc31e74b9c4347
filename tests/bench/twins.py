"""The benchmark of the compiled twins beside their originals in Gymnasium."""

import tempfile
import time
from statistics import median

import numba
import ours
from scipy.stats import sem, t
from tables import head, row

import adaptrl
from adaptrl.config.command import parse
from adaptrl.core.rng import stream

TWINS = "cart_pole_v1", "mountain_car_v0", "acrobot_v1", "pendulum_v1"
SEEDS, STEPS = 10, 50_000
EPISODES = 300  # all seeds play the same starts, so the luck of a few would escape the interval


@numba.njit
def wander(env, actions, limit, rng, steps):
    """Take random actions, in episodes. The sum keeps the compiler from leaving anything out."""
    state, age, total = env.reset(rng), 0, 0.0
    for _ in range(steps):
        state, reward, terminal = env.step(state, rng.below(actions), rng)
        age, total = age + 1, total + reward + state[0]
        if terminal or age == limit:
            state, age = env.reset(rng), 0
    return total


def rate_alone(job, steps=2_000_000):
    given = job.env.build(), job.space.actions, job.protocol.max_steps, stream(0)
    wander(*given, 1)
    began = time.process_time()
    wander(*given, steps)
    return steps / (time.process_time() - began)


def returns(env):
    """The mean return of `cmac`'s frozen policy, with its 95% interval over the seeds."""
    with tempfile.TemporaryDirectory() as out:
        only = f"protocol.total_steps={STEPS} protocol.test_every={STEPS} protocol.tests=1"
        adaptrl.train(f"env={env}", "agent=cmac", *only.split(), f"seeds={SEEDS}", f"out={out}")
        means = adaptrl.evaluate(out, episodes=EPISODES).groupby("seed").total_reward.mean()
    return f"{means.mean():.0f} ± {t.ppf(0.975, SEEDS - 1) * sem(means):.0f}"


def twins():
    head("Twin", "Steps/s alone", "With `cmac`", "The original's", "Ratio", "Return", "Original's")
    for name in TWINS:
        job = parse([f"env={name}"]).jobs()[0][0]
        envs = name, job.env.original
        pairs = [[ours.rate(f"env={e} agent=cmac", 300, n)["rate"] for e in envs] for n in range(5)]
        rates = [median(rate_alone(job) for _ in range(3)), *map(median, zip(*pairs, strict=True))]
        ratio = median(twin / original for twin, original in pairs)
        row(f"`{name}`", *(f"{rate:,.0f}" for rate in rates), f"{ratio:.0f}×", *map(returns, envs))
