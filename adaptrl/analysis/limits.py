"""The least and the most that a run's mean can be, so that no band shows the impossible.

They follow from a run's settings, as a report runs no env. A user's env has no known returns.
"""

import math

from adaptrl.analysis.runs import Run
from adaptrl.analysis.statistics import UNLIMITED, Limits
from adaptrl.core.metric import Metric

PENDULUMS_WORST = -(math.pi**2 + 0.1 * 8**2 + 0.001 * 2**2)

# The least and the highest reward of a step, by a built-in env's code or by a Gymnasium id.
REWARDS: dict[str, Limits] = {
    **dict.fromkeys(["maze", "random_maze"], (-0.5, 0.0)),
    **dict.fromkeys(["acrobot", "acrobot_v1", "Acrobot-v1", "continuous_world"], (-1.0, 0.0)),
    **dict.fromkeys(["cart_pole_v1", "CartPole-v0", "CartPole-v1"], (1.0, 1.0)),
    **dict.fromkeys(["mountain_car", "mountain_car_v0", "MountainCar-v0"], (-1.0, -1.0)),
    **dict.fromkeys(["pendulum_v1", "Pendulum-v1"], (PENDULUMS_WORST, 0.0)),
    **dict.fromkeys(["InvertedPendulum-v4", "InvertedPendulum-v5"], (0.0, 1.0)),
    **dict.fromkeys(["InvertedDoublePendulum-v4", "InvertedDoublePendulum-v5"], (-math.inf, 10.0)),
    **dict.fromkeys(["Reacher-v4", "Reacher-v5", "Pusher-v4", "Pusher-v5"], (-math.inf, 0.0)),
    **dict.fromkeys(["CliffWalking-v1", "CliffWalkingSlippery-v1"], (-100.0, -1.0)),
    **dict.fromkeys(["Taxi-v3", "Taxi-v4"], (-10.0, 20.0)),
    **dict.fromkeys(["FrozenLake-v1", "FrozenLake8x8-v1"], (0.0, 1.0)),
    "Blackjack-v1": (-1.0, 1.5),
    "MountainCarContinuous-v0": (-0.1, 100.0),
    "puddle_world": (-81.0, -1.0),
}
# In these, only an episode's last step can pay anything.
PAY_ONCE = ("Blackjack", "FrozenLake", "MountainCarContinuous", "Taxi")


def limits(run: Run, column: str) -> Limits:
    """The limits of a column's true mean. They are infinite where nothing is known."""
    if column == "terminated" or (column in run.recorded and Metric(column).is_success):
        return 0.0, 1.0
    if column == Metric.STEPS:
        fewest = 1.0
        if run.optimum and run.optimum_is_exact and not run.is_continuing:
            fewest = run.optimum
        return fewest, run.cap or math.inf
    if column in (Metric.RETURN, Metric.RATE):
        return _reward_limits(run, column)
    is_users_agent = str(run.settings.get("agent.code")).endswith(".py")
    if run.is_imported or is_users_agent or column in run.recorded:
        return UNLIMITED
    return 0.0, math.inf  # the columns of built-in agents are sizes


def limits_from_cap(metric: Metric, cap: int) -> Limits:
    """The limits of a mean score if only the cap on an episode's steps is known."""
    return (1, cap) if metric == Metric.STEPS else UNLIMITED


def _reward_limits(run: Run, column: str) -> Limits:
    name = str(run.settings.get("env.id") or run.settings.get("env.code"))
    changes_rewards = any("reward" in str(key) for key in run.settings.get("env.kwargs") or {})
    if name not in REWARDS or changes_rewards or run.settings.get("env.wrappers") or not run.cap:
        return UNLIMITED
    least, most = REWARDS[name]
    if column == Metric.RATE:
        return least, most
    highest = most if name.startswith(PAY_ONCE) else max(most, most * run.cap)
    return min(least, least * run.cap), highest
