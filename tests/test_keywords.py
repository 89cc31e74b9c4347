"""The keywords of `adaptrl.train`."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest

import adaptrl
from adaptrl.config.command import parse
from adaptrl.config.keywords import add_keywords


def jobs(*words, **keywords):
    command = parse(words)
    add_keywords(command, keywords)
    made, refusals = command.jobs()
    assert not refusals
    return made


def test_keywords_make_the_job_that_words_do():
    (by_words,) = jobs(
        "env=CartPole-v1", "agent=grid_q", "seeds=5", "out=there", "force=true", "init=null",
        "protocol.total_steps=5000", "agent.learning_rate=0.1", "env.record=[is_success]",
        "env.wrappers=[{gymnasium.wrappers.ClipReward: {min_reward: 0, max_reward: null}}]",
        "env.low=[-1,-2,-3,-4]",
    )  # fmt: skip
    dotted = {
        "protocol.total_steps": 5e3,
        "agent.learning_rate": np.float32(0.1),
        "env.record": ("is_success",),
        "env.wrappers": [{"gymnasium.wrappers.ClipReward": {"min_reward": 0, "max_reward": None}}],
        "env.low": -np.arange(1, 5),
    }
    (by_keywords,) = jobs(
        env="CartPole-v1", agent="grid_q", seeds=np.int64(5), out=Path("there"), force=np.True_,
        init=None, **dotted,
    )  # fmt: skip
    assert by_keywords.tree == by_words.tree
    assert by_keywords.folder.path == by_words.folder.path


@pytest.mark.parametrize(
    "text", ["a,b", 'it\'s "so" [', " 1 ", "007", "null", "range(3)", "${seeds}", "\\${a} \\"]
)
def test_text_stays_as_it_is(text):
    (job,) = jobs("-m", env="CartPole-v1", agent="grid_q", out=text, **{"env.revision": text})
    assert (job.env.revision, job.run.out) == (text, text)


def test_lists_of_envs_and_agents_are_swept_with_the_words():
    made = jobs("-m", "agent.discount=0.5,0.9", env=["maze1", "maze2"], agent=("grid_q", "cmac"))
    assert len({(j.names["env"], j.names["agent"], j.agent.discount) for j in made}) == 8


def test_an_experiment_may_be_a_keyword():
    name = min(parse([]).catalogue.files("experiment"))
    expected = [job.hash for job in jobs("-m", f"+experiment={name}")]
    assert [job.hash for job in jobs("-m", experiment=name)] == expected


@pytest.mark.parametrize(
    ("words", "keywords", "message"),
    [
        (["seeds=2"], {"seeds": 2}, "seeds is given twice"),
        (["+env.kwargs.a=1"], {"env.kwargs": {"b": 2}}, "env.kwargs and env.kwargs.a are both"),
        ([], {"seeds": [0, 1]}, "is not a number"),
        ([], {"learning_rate": 0.1}, "did you mean agent.learning_rate"),
        ([], {"env": []}, "env is empty"),
        ([], {"env": gymnasium.Env}, "gymnasium.register"),
        ([], {"protocol": {"total_steps": 5}}, "protocol.NAME"),
        ([], {"agent": {"learning_rate": 0.1}}, "agent.NAME"),
        ([], {"env.record": {"a"}}, "env.record cannot be"),
        ([], {"hydra/launcher": "slurm"}, "give it as a word"),
        (["--run"], {"agent": ["cmac", "grid_q"]}, "this is a sweep"),
        ([5], {}, "give it a keyword"),
    ],
)
def test_what_is_unclear_is_refused(words, keywords, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        adaptrl.train(*words, out=tmp_path, **keywords)
    assert not any(tmp_path.iterdir())
