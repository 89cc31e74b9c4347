"""A plain agent is saved whole. Its `state_dict` serves only for what a pickle cannot hold."""

import copy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from own_code import train
from plain_agents import LINE, STATE, interrupt, write_drifter
from support import adaptrl, edit, only_run

import adaptrl as api
from adaptrl.core.errors import UserError

pytestmark = pytest.mark.usefixtures("uncompiled_here")

GYMNASIUM = LINE.replace("gridworld env.step_size=0.25", "gymnasium env.id=CartPole-v1")
FROZEN = f"{LINE} protocol=learn_test protocol.tests=3"
LOCK = "import threading; self.lock = threading.Lock()"
COUNTED = "global COUNT; COUNT += 1; self.weights += COUNT * 1e-6"
SAVED_COUNT = """
    def state_dict(self):
        return COUNT

    def load_state_dict(self, state):
        global COUNT
        COUNT = state

COUNT = 0
"""


def assert_goes_on_exactly(line, capsys):
    """Stopped, and lengthened from within a round and from its end."""
    unbroken = train(f"{line} protocol.episodes=30 out=unbroken").drop(columns="run")
    interrupt(f"{line} protocol.episodes=13")
    for episodes in 13, 20, 30:
        rows = train(f"{line} protocol.episodes={episodes} reuse=true checkpoint_every=1e-9")
    said = capsys.readouterr().err
    assert "resumes from its checkpoint" in said and "warning" not in said
    assert "continuing from the 13 episodes" in said and "continuing from the 20" in said
    assert rows.drop(columns="run").equals(unbroken)


@pytest.mark.parametrize("line", [LINE, FROZEN, GYMNASIUM])
def test_stopped_and_lengthened_it_gives_the_unbroken_run(line, capsys):
    write_drifter()
    assert_goes_on_exactly(line, capsys)


KINDS = {
    "a defaultdict": {
        "built": "import collections as c; self.n = c.defaultdict(lambda: np.zeros(space.dims))",
        "learning": "self.n[action] += state; self.weights += self.n[action] * 1e-4",
    },
    "a view": {"built": "self.row = self.weights[1]", "learning": "self.row += 1e-3"},
    "a state_dict that leaves things out": {
        "more": STATE.replace('self.memory = state["memory"]', "pass")
    },
    "a state_dict that fails": {"more": STATE.replace('state["steps"]', "1 / 0")},
    "a lock, and a state_dict": {"more": STATE, "built": LOCK},
    "a global, in its state_dict": {"more": SAVED_COUNT, "learning": COUNTED},
}


@pytest.mark.parametrize("kind", KINDS)
def test_so_does_an_agent_with(kind, capsys):
    write_drifter(**KINDS[kind])
    assert_goes_on_exactly(FROZEN, capsys)


@pytest.mark.parametrize("source", ["np.random", "random", "self.rng", "self.own"])
def test_what_predict_draws_never_makes_a_lengthened_run_differ(source, capsys):
    write_drifter(
        f"\n    def predict(self, state, values):\n        values[:] = {source}.random()\n"
    )
    assert_goes_on_exactly(FROZEN, capsys)
    if source != "self.own":
        one, other = (train(f"{FROZEN} protocol.tests={n} out=tests") for n in (1, 2))
        assert one.total.iloc[-1] == other.total.iloc[-1]


def test_without_reuse_it_starts_again_and_says_so(capsys):
    write_drifter()
    adaptrl(LINE)
    longer = train(f"{LINE} protocol.episodes=20")
    assert "start again; with reuse=true" in (said := capsys.readouterr().err)
    assert "continuing" not in said
    assert longer.total.equals(train(f"{LINE} protocol.episodes=20 out=unbroken").total)


LOSSES = {
    "cannot be pickled .*lock": {"built": LOCK},
    "a restored copy fails .*other values": {
        "more": "    def __getstate__(s):\n        return vars(s) | {'weights': np.ones((4, 2))}"
    },
    "a restored copy fails .*ZeroDivisionError": {
        "more": "    def __setstate__(self, state):\n        1 / 0"
    },
}


@pytest.mark.parametrize("cause", LOSSES)
def test_an_agent_that_would_not_come_back_keeps_its_rows_and_is_never_used(cause, capsys):
    write_drifter(**LOSSES[cause])
    rows = train(LINE)
    assert len(rows) == 24 and "has no saved agent" in capsys.readouterr().err
    for use in api.evaluate, api.load_agent:
        with pytest.raises(UserError, match=cause):
            use(only_run("runs"), trust_code=True)
    with pytest.raises(UserError, match=cause):
        train(f"{LINE} init={rows.run[0]} reuse=true")
    longer = train(f"{LINE} protocol.episodes=20 reuse=true")
    assert longer.total.equals(train(f"{LINE} protocol.episodes=20 out=unbroken").total)


LEFT_OUT = {
    "a global": {
        "more": "    def predict(self, state, values):\n        values[:] = len(SEEN)\nSEEN = []",
        "learning": "SEEN.append(action); self.weights += len(SEEN) * 1e-6",
    },
    "weights": {"more": STATE.replace('self.weights = state["weights"]', "pass"), "built": LOCK},
}


@pytest.mark.parametrize("part", LEFT_OUT)
def test_an_agent_is_never_opened_without_what_it_has_learned(part, capsys):
    write_drifter(**LEFT_OUT[part])
    run = train(LINE).run[0]
    for use in api.evaluate, api.load_agent:
        with pytest.raises(UserError, match="other values than when it was saved"):
            use(run, trust_code=True)
    longer = train(f"{LINE} protocol.episodes=20 reuse=true")
    assert "going on without that shorter run" in capsys.readouterr().err
    assert longer.total.equals(train(f"{LINE} protocol.episodes=20 out=unbroken").total)


@pytest.mark.parametrize(
    "marks",
    [{"built": "open('log', 'w')", "learning": "open('log', 'a').write('x')"},
     {"built": "self.log = open('log', 'w')", "learning": "self.log.write('x')", "more": STATE}],
    ids=["emptied by the constructor", "held open"],
)  # fmt: skip
def test_saving_leaves_its_log_whole(marks):
    write_drifter(**marks)
    assert train(LINE).steps.sum() == len(Path("log").read_text())


@pytest.mark.parametrize(
    "predict", ["values[:] = np.random.default_rng().random()", "raise NotImplementedError"]
)
def test_an_agent_whose_values_cannot_be_compared_is_saved_all_the_same(predict):
    write_drifter(f"    def predict(self, state, values):\n        {predict}")
    rows = train(LINE)
    assert api.load_agent(rows.run[0], trust_code=True).unwrapped.steps == rows.steps.sum()


@pytest.mark.parametrize("more", ["", f"{STATE}\n    def __setstate__(s, state):\n        1 / 0"])
def test_it_opens_from_its_stored_source_whole_or_else_by_its_state_dict(more):
    write_drifter(more)
    rows = train(LINE)
    Path("mine").rename("gone")
    agent = api.load_agent(rows.run[0], trust_code=True)
    assert agent.q_values([1, 1]).sum() == pytest.approx(rows.total.iloc[-1])


def test_two_agents_in_one_process_share_no_global():
    write_drifter(SAVED_COUNT, learning=COUNTED)
    env = gymnasium.make("CartPole-v1")
    agent, observation = api.make_agent("own", env, config_dir="mine"), np.zeros(4)

    def learn(agent):
        action = agent.act(observation, learning=True)
        agent.learn(observation, action, 1.0, observation, True, False)
        return agent.unwrapped.state_dict()

    assert (learn(agent), learn(other := copy.deepcopy(agent)), learn(agent)) == (1, 2, 2)
    assert np.array_equal(agent.unwrapped.weights, other.unwrapped.weights)


def test_init_goes_on_from_its_state_and_only_with_its_settings():
    write_drifter(settings="learning_rate: 0.1")
    edit("mine/agent/own.py", "    columns =", "    learning_rate: float\n    columns =")
    edit("mine/agent/own.py", "sizes[0] = self.weights.sum()", "sizes[0] = self.steps")
    first = train(LINE)
    second = train(line := f"{LINE} init={first.run[0]} reuse=true")
    assert second.total.iloc[-1] == first.steps.sum() + second.steps.sum()
    with pytest.raises(UserError, match=r"learned with agent\.learning_rate=0\.1"):
        train(f"{line} agent.learning_rate=0.2")
