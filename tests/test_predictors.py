"""XCSF's constant, linear and quadratic predictors, against NumPy."""

import gymnasium
import numpy as np
import pytest
from support import agent, behaviour, busy, job, play

import adaptrl as api
from adaptrl.agents.xcsf.population import new_classifiers

KINDS = ["constant", "linear", "quadratic"]
STATES = np.random.default_rng(0).random((60, 3))
TARGETS = np.sin(4 * STATES).sum(axis=1) - 5
X0 = 0.7


def terms(kind, s):
    products = np.outer(s, s)[np.triu_indices(len(s))]
    return np.concatenate([[X0], s, products][: 1 + KINDS.index(kind)])


def predictor(kind, words):
    line = "env=continuous_world env.dims=3 agent=xcsf_linear"
    own = agent(f"{line} agent.constant_input={X0} agent.prediction={kind} {words}").predictor
    for slot in 0, 1:
        own.create(slot, new_classifiers(1, 3)[0], tuple(STATES[0]))
    return own


def errors(own, slot=0):
    return [own.update(slot, tuple(s), y) for s, y in zip(STATES, TARGETS, strict=True)]


def least_squares(kind, count, variance, prior=0.0):
    """The weights that minimise the squared errors, plus |w - prior|² / variance."""
    xs = np.array([terms(kind, s) for s in STATES])
    ridge = np.eye(xs.shape[1]) / variance**0.5
    wanted = np.concatenate([TARGETS[:count], ridge.sum(axis=0) * prior])
    return np.linalg.lstsq(np.vstack([xs[:count], ridge]), wanted)[0]


@pytest.mark.parametrize("kind", KINDS)
def test_nlms_agrees_with_the_modified_delta_rule_at_each_step(kind):
    weights, expected = 0 * terms(kind, STATES[0]), []
    for state, target in zip(STATES, TARGETS, strict=True):
        x = terms(kind, state)
        expected.append(target - weights @ x)
        weights += 0.3 * expected[-1] * x / (x @ x)
    assert errors(predictor(kind, "agent.prediction_rate=0.3")) == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_rls_agrees_with_batch_least_squares_at_each_step(kind):
    own = predictor(kind, "agent.update=rls agent.rls_variance=50 agent.rls_drift=0")
    fits = [least_squares(kind, n, 50) @ terms(kind, state) for n, state in enumerate(STATES)]
    assert errors(own) == pytest.approx(TARGETS - fits)

    # An offspring takes its parent's weights as a guess, of which it is as unsure as at first.
    inherited = least_squares(kind, len(STATES), 50)
    own.inherit(1, 0, tuple(STATES[0]))
    errors(own, 1)
    expected = least_squares(kind, len(STATES), 50, inherited)
    assert own.weights[1, : len(expected)] == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_rls_with_drift_agrees_with_a_kalman_filter_at_each_step(kind):
    weights, expected = 0 * terms(kind, STATES[0]), []
    covariance = 5 * (identity := np.eye(len(weights)))
    for state, target in zip(STATES, TARGETS, strict=True):
        x = terms(kind, state)
        expected.append(target - weights @ x)
        gain = covariance @ x / (1 + x @ covariance @ x)
        weights += gain * expected[-1]
        covariance = (identity - np.outer(gain, x)) @ covariance + 0.1 * identity
    own = predictor(kind, "agent.update=rls agent.rls_variance=5 agent.rls_drift=0.1")
    assert errors(own) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("update", "setting", "is_idle"),
    [
        ("rls", "prediction_rate", True),
        ("nlms", "rls_drift", True),
        ("nlms", "rls_variance", True),
        ("rls", "rls_variance", False),
    ],
)
def test_a_setting_of_the_other_update_gets_a_warning(update, setting, is_idle, capsys):
    job(f"agent=xcsf_linear agent.update={update} agent.{setting}=0.5")
    assert (f"agent.{setting} has no effect" in capsys.readouterr().err) == is_idle
    api.make_agent("xcsf_linear", gymnasium.make("MountainCar-v0"), update=update, **{setting: 0.5})
    assert (f"agent.{setting} has no effect" in capsys.readouterr().err) == is_idle


def test_least_squares_gives_the_same_compiled_and_in_python():
    line = f"{busy('xcsf_linear')} agent.prediction=quadratic agent.update=rls agent.rls_drift=0.01"
    line += " protocol.episodes=3"
    assert behaviour(play(line)) == behaviour(play(line, compiled=True))
