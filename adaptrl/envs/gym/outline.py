"""Reading a Gymnasium env's spaces and time limit, and whether our agents can play it."""

import math
from typing import Any, NamedTuple

import gymnasium

from adaptrl.core.encoding import Encoding
from adaptrl.core.env import MAX_ACTIONS, MAX_DIMS, GymSpaces
from adaptrl.core.errors import UserError
from adaptrl.envs.gym import spaces
from adaptrl.envs.gym.wrappers import layers


class Outline(NamedTuple):
    """What adaptrl needs to know of a Gymnasium env, as plain data."""

    id: str  # with its version, and without a module
    step_limit: int | None
    gym_spaces: GymSpaces | None  # None if they are of a user's own classes
    keeps_observations: bool  # no wrapper changes their space
    may_act_real: bool  # its actions are a Box of real numbers
    why_no_space: str = ""  # if it has none, the other fields are empty
    axes: tuple[spaces.Axis, ...] = ()
    encoding: Encoding = Encoding()
    actions: int = 0
    first_action: int = 0
    counts: spaces.Counts = None  # for a Box of actions: the choices on each axis, or REAL


def outline_of(env: Any, name: str, versioned_id: str, wanted: spaces.Counts) -> Outline:
    """The outline of a made env. `name` is its id as typed, and `wanted` is `env.actions`."""
    observations = env.observation_space
    actions = effective_actions(env)
    are_standard = spaces.is_standard(observations) and spaces.is_standard(env.action_space)
    outline = Outline(
        id=versioned_id,
        step_limit=time_limit(env),
        gym_spaces=(observations, env.action_space) if are_standard else None,
        keeps_observations=observations == env.unwrapped.observation_space,
        may_act_real=spaces.is_real(actions),
    )
    try:
        axes = tuple(spaces.axes(observations))
        encoding = spaces.encoding(observations, actions, wanted)
    except UserError as error:
        return outline._replace(why_no_space=f"env.id={name} {error}")
    counts: spaces.Counts = None
    first_action = 0
    if encoding.bounds:
        action_count = len(encoding.bounds[0])
        counts = wanted
    elif encoding.choices:
        action_count = math.prod(map(len, encoding.choices))
        if isinstance(actions, gymnasium.spaces.Box):
            counts = wanted or spaces.default_counts(actions)
    else:
        action_count = int(actions.n)
        first_action = int(actions.start)
    if not axes or action_count > MAX_ACTIONS:
        return outline._replace(
            why_no_space=f"env.id={name} has {len(axes)} dimensions and {action_count} actions; "
            f"the limits are 1 to {MAX_DIMS} and 1 to {MAX_ACTIONS}"
        )
    return outline._replace(
        axes=axes, encoding=encoding, actions=action_count, first_action=first_action, counts=counts
    )


def effective_actions(env: Any) -> Any:
    """An env's action space, with the bounds that a `ClipAction` wrapper clips to.

    That wrapper declares no bounds itself. Those below it hold only if no wrapper above it changes
    actions, which `RescaleAction` does not do to unbounded ones.
    """
    wrappers = gymnasium.wrappers
    actions = env.action_space
    if not isinstance(actions, gymnasium.spaces.Box) or actions.is_bounded():
        return actions
    for layer in layers(env):
        if not isinstance(layer, gymnasium.Wrapper) or layer.action_space != actions:
            break
        if isinstance(layer, wrappers.ClipAction):
            return effective_actions(layer.env)
        keeps_actions = isinstance(layer, wrappers.RescaleAction | wrappers.StickyAction)
        if isinstance(layer, gymnasium.ActionWrapper) and not keeps_actions:
            break
    return actions


def time_limits(env: Any) -> list[Any]:
    """The `TimeLimit` wrappers around an env."""
    return [layer for layer in layers(env) if isinstance(layer, gymnasium.wrappers.TimeLimit)]


def time_limit(env: Any) -> int | None:
    """The lowest of an env's time limits. `env.spec` would copy all of its arguments."""
    return min((layer._max_episode_steps for layer in time_limits(env)), default=None)
