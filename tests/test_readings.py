"""`reading=literal`, which only chooses defaults."""

import pytest
from support import AGENTS, adaptrl, agent, job, play

from adaptrl.core.errors import UserError
from adaptrl.core.loop import DIVERGED, check_stop, new_loop_state

TILES = "agent.exploration=1 protocol.episodes=600"
XCSF = f"{TILES} agent.inherit_weights=true agent.ga=xcslib agent.prediction_rate=0.3"
GAS = "agent.cut_traces_first=false agent.rate_offset=1"
AS_PRINTED = {
    "env=maze1 agent=tile_coding": f"{TILES} agent.learning_rate=0.1",
    "env=maze4 agent=tile_coding": f"{TILES} agent.learning_rate=0.1",
    "env=maze2 agent=xcsf_c": XCSF,
    "env=maze2 agent=xcsf_tc": f"{XCSF} agent.max_tile_width=null",
    "env=maze3 agent=xcsf_rc": f"{XCSF} agent.max_tile_width=null",
    "env=maze3 agent=xcsf_rtc": f"{XCSF} agent.max_tile_width=null",
    "env=acrobot agent=gng_q_plus": f"{GAS} agent.own_rates=false agent.forget_errors=false "
    "agent.inherit_visits=true agent.random_ties=true",
    "env=continuous_world agent=gng_q_plus": f"{GAS} agent.tie_tolerance=0",
    "env=continuous_world agent=gng_q": "agent.stopping_rule=false agent.bootstrap_at_goal=true",
    "env=acrobot agent=grid_q": "agent.trace_decay=0 agent.rate_offset=1 agent.random_ties=true",
    "env=continuous_world agent=fourier": "",
}


@pytest.mark.parametrize(("line", "settings"), AS_PRINTED.items())
def test_the_literal_reading_shares_a_folder_with_its_settings(line, settings):
    assert job(f"{line} reading=literal").folder.path == job(f"{line} {settings}").folder.path
    assert job(f"{line} reading=default").hash == job(line).hash


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_takes_the_reading_on_any_env_or_says_that_it_has_only_one(name, capsys):
    for env in "mountain_car", "continuous_world env.dims=5", "continuous_world env.dims=8":
        line = f"env={env} agent={name}"
        is_same = job(f"{line} reading=literal").hash == job(line).hash
        assert ("only one reading" in capsys.readouterr().err) == is_same


def test_the_users_own_values_come_first(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/mine.yaml").write_text(
        "defaults: [xcsf_c]\nexploration: 0.3\nga_every: {default: 7, literal: {maze2: 9}}"
    )
    line = f"--config-dir {tmp_path} agent=mine reading=literal agent.inherit_weights=false"
    own = job(line).agent
    assert (own.exploration, own.inherit_weights, own.ga_every) == (0.3, False, 7)
    assert job(f"{line} env=maze2").agent.ga_every == 9
    assert job("reading=literal out=runs/${agent.exploration}").run.out == "runs/1"


@pytest.mark.parametrize(
    ("words", "expected"),
    [("reading=litteral", "did you mean literal"), ("raeding=literal", "did you mean reading")],
)
def test_a_misspelt_reading_is_refused(words, expected):
    with pytest.raises(UserError, match=expected):
        adaptrl(words)


@pytest.mark.parametrize("offset", [0, 1])
def test_the_rate_is_that_of_algorithm_2_or_of_section_4_1(offset):
    table = agent(f"env=acrobot agent=gng_q_plus agent.rate_offset={offset}").network.table
    for _ in range(3):
        table.update(table.see(0), 0, -1.0, table.see(1), False)
    assert table.rates[0] == pytest.approx(1 / (offset + 3**0.55))


def test_gng_q_without_the_stopping_rule_grows_on_schedule():
    line = "env=gridworld agent=gng_q agent.insert_every=5 protocol=learn_test protocol.tests=1"
    line += " protocol.episodes=3 protocol.max_steps=20"
    free, ruled = (play(f"{line} agent.stopping_rule={rule}") for rule in ("false", "true"))
    assert (
        free.learner.agent.network.size()
        == 2 + free.clock.spent // 5
        > ruled.learner.agent.network.size()
    )


@pytest.mark.parametrize(
    ("due", "expected"), [(0, "in learning episode 8;"), (3, "in a test after learning episode 7;")]
)
def test_divergence_names_the_learning_episode(due, expected):
    loop = new_loop_state(0, 1, 0, job("agent=grid_q").space)
    now = loop.clock[0]
    now.episode, now.learned, now.tests_due = 257, 7, due
    with pytest.raises(UserError, match=expected):
        check_stop(DIVERGED, loop)
