"""All of a user's agent is saved and all its hooks are called, or it is refused."""

import numpy as np
import pytest
from own_code import OWN, TALLY, reported, train, write_agent
from support import PlainTrainer, adaptrl, job

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.engine.checkpoints import resume, save_checkpoint

pytestmark = pytest.mark.usefixtures("uncompiled_here", "no_report_pictures")

SHORT = f"{OWN} protocol.episodes=2"
GROWING = """
    def is_full(self):
        return self.worth < 2

    def grown(self):
        return self._replace(worth=2.0)

class Settings"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("zeros(1), 1.0", "[0.0], 1.0", "field total is of type list"),
        ("zeros(1), 1.0", "{0: 0.0}, 1.0", "field total is of type dict"),
        ("zeros(1), 1.0", "zeros(1), (1, np.random.default_rng())", "field worth.1 is of type Gen"),
        ("zeros(1), 1.0", "np.zeros(1, object), 1.0", "field total"),
        ("zeros(1), 1.0", "a := zeros(2), a[1:]", "fields total and worth share an array"),
        ("\nclass Settings", GROWING, r"grown\(\) changes its field worth"),
        ("def measure", "def meassure", "Tally.meassure is never used; did you mean measure"),
        ("def measure", "def on_episode_end", "did you mean finish"),
        ("def measure", "def report", r"columns need a method measure"),
        ("columns =", "column =", "did you mean columns"),
        ("worth", "finish", "field finish has the name of one of its methods"),
        *(('"tally"', f'"{name}"', f"column {name} cannot") for name in ("steps", "run", "a.b")),
    ],
)
def test_an_agent_that_would_lose_something_is_refused(old, new, cause):
    write_agent(TALLY.replace(old, new))
    with pytest.raises(UserError, match=cause):
        train(SHORT)


VARIANT = "from adaptrl.extend import settings_of\nclass Settings(settings_of('{}')):\n    {}"


@pytest.mark.parametrize(
    ("agent", "member", "cause"),
    [
        ("xcsf_rtc", "def select_parents(self): ...", "did you mean parent_selection"),
        ("xcsf_rtc", "def episode_end(self): ...", "this agent has no such hook"),
        ("gng_q", "def end_episode(self): ...", "did you mean episode_end"),
        ("grid_q", "extra_column = {'a': int}", "did you mean extra_columns"),
        ("grid_q", "extra_columns = {'terminated': int}", "column terminated cannot"),
    ],
)
def test_a_hook_that_would_never_be_called_is_refused(agent, member, cause):
    write_agent(
        VARIANT.format(job(f"agent={agent}").code["agent"].name, member), f"defaults: [{agent}]"
    )
    with pytest.raises(UserError, match=cause):
        job(SHORT)


def test_a_helper_may_have_a_name_like_a_hooks():
    helpers = "def mutations(self): ...\n    def describe(self): return self.mutations()"
    write_agent(VARIANT.format("xcsf_tiles", helpers), "defaults: [xcsf_rtc]")
    assert job(SHORT).agent.describe() is None


@pytest.mark.parametrize("name", ["header", "random_stream", "file", "allow_pickle", "scratch"])
def test_a_field_of_any_name_is_saved_resumed_and_loaded(name, capsys):
    write_agent(TALLY.replace("total", name))
    train(SHORT)
    rows = train(f"{OWN} protocol.episodes=3 reuse=true")
    assert "continuing from" in capsys.readouterr().err
    assert api.load_agent(rows.run[0], trust_code=True).q_values([0, 0])[0] == rows.steps.sum()
    first, second = (PlainTrainer(job(f"{SHORT} out=other reuse=true"), 0) for _ in range(2))
    first.advance(3)
    save_checkpoint(first)
    resume(second, print)
    assert getattr(second.learner.agent, name)[0] == 3


def test_a_column_named_x_is_not_taken_for_the_axis():
    write_agent(TALLY.replace('"tally"', '"x"'))
    rows = train(SHORT)
    adaptrl("report --metric x")
    assert reported()["mean"].item() == np.mean(rows[rows.phase == "test"].x)
