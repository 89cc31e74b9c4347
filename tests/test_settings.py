"""Bad input gets one line, and files as people save them give the same run."""

import re

import pytest
from support import adaptrl, job, subprocess_adaptrl

from adaptrl.config.job import folder_name
from adaptrl.core.errors import UserError
from adaptrl.core.schema import Schema, hashed_values, read


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("env=Maze3", "did you mean maze3?"),
        ("agent=XCSF-RTC", "did you mean xcsf_rtc?"),
        ("env=qqq", "choose from acrobot"),
        ("protocol=learntest", "did you mean learn_test?"),
        ("+experiment=qqq", "experiment=qqq is unknown"),
        ("seed=10", "did you mean seeds?"),
        ("--seeds 10", "write seeds=10"),
        ("--env=maze3", "write env=maze3"),
        ("--agent.tilings 4", "write agent.tilings=4"),
        ("maze3", "write NAME=VALUE"),
        ("repot", "did you mean report?"),
        ("stats runs", "did you mean status?"),
        ("figure --help", "did you mean figures?"),
        ("qqq", "is not a command; choose from evaluate, export"),
        ("env=maze3 report", "put any command first"),
        ("--dryrun", "did you mean --dry-run?"),
        ("force=stail", "did you mean stale?"),
        (
            "agent.discount.mze=0.5",
            "agent.discount has an entry for mze, which is no env; did you mean maze?",
        ),
        ("protocol=learn_test protocol.tests.gymnasum=3", "did you mean gymnasium?"),
        ("agent.discount={default:0.9,2D:0.5}", "did you mean 2d?"),
        ("agent.discount.Cartpole-v1=1", "did you mean CartPole-v1?"),
        ("episodes=5", "did you mean protocol.episodes?"),
        ("agnet.tilings=4", "did you mean agent.tilings?"),
        ("agent.discont=0.9", "did you mean agent.discount?"),
        ("+agent.misspelt=1", "unknown setting agent.misspelt"),
        (
            "agent.discount=1.5",
            "agent.discount=1.5 is out of range; it must be at least 0 and at most 1",
        ),
        ("agent.discount=nan", "agent.discount=NaN is not a number"),
        ("agent.discount=0,9", "add -m to sweep them, or write decimals with a point"),
        ("agent.discount=true", "agent.discount=true is not a number"),
        ("agent.subsumption=2", "must be true or false"),
        ("seeds=0", "seeds=0 is out of range"),
        ("seeds=2.5", "is not a whole number; use 2 or 3"),
        ("seeds=1e9", "at most 100000"),
        ("workers=0", "workers=0 is out of range"),
        ("protocol.episodes=1e12", "at most 10000000"),
        ("env=acrobot protocol.episodes=1e7", "the limit is 100,000,000"),
        ("env=continuous_world env.dims=1000", "at most 32"),
        ("env=acrobot env.dynamics=Sutton", "did you mean sutton?"),
        ("agent=xcsf_rtc agent.tilings=16", "xcsf_c and xcsf_rc take agent.tilings"),
        ("agent=xcsf_rc agent.resolution=0.1", "xcsf_c and xcsf_tc take agent.resolution"),
        ("agent=xcsf_rc agent.tilings=4096", "agent.max_tile_width=0.4 rules out every tile"),
        ("agent.population_size=5", "use at least 8"),
        (
            "agent=tile_coding agent.tilings=10",
            "is not a square, as a 2-D grid of tilings must be; use 9 or 16",
        ),
        ("env=continuous_world env.dims=3 agent=xcsf_c agent.tilings=16", "use 8 or 27"),
        ("env.obstacles=[[0.5,0.2,0.4,0.6]]", "is inverted"),
        ("env.obstacles=[[0.5,0.2,0.6,1.2]]", "lies outside the square"),
        ("env.obstacles=[[0.5,0.2,0.6]]", "give four numbers"),
        ("env.obstacles=[0.5,0.2,0.6,0.7]", "is not a list"),
        ("env.obstacles=[[0.5,0.2", "check its brackets"),
        ("env.obstacles=[[0.5,0,0.501,1]]", "cuts the goal off from"),
        ("env.obstacles=[[0,0.1,0.1,0.11],[0.1,0,0.11,0.1]]", "cuts the goal off from"),
        ("env.obstacles=[[0.9,0.9,1,1]]", "cuts the goal off from"),
        ("env.obstacles=[[0,0,1,1]]", "no room to start in"),
        ("env=continuous_world env.dims=6 agent=fourier agent.order=60", "GB a seed"),
        ("env=acrobot agent=tile_coding agent.resolution=0.001", "raise agent.resolution=0.001"),
        ("env=acrobot agent=xcsf_c agent.resolution=0.002", "raise agent.resolution=0.002"),
        ("env=continuous_world env.dims=32 agent=grid_q agent.bins=1e6", "lower agent.bins"),
        ("env=continuous_world env.dims=30 agent=xcsf_c agent.resolution=0.9", "GB a seed"),
        ("-m seeds=range(1,1000000000)", "the limits are 1 to 10,000"),
        ("--config-dir nowhere", "is not a folder"),
        ("hydra/launcher=qqq", "hydra/launcher"),
    ],
)
def test_bad_input_gets_one_line_with_the_way_out_and_no_folder(line, expected, tmp_path):
    with pytest.raises(UserError, match=re.escape(expected)) as caught:
        adaptrl(line, f"out={tmp_path / 'runs'}")
    assert "\n" not in str(caught.value)
    assert not any(tmp_path.iterdir())


def test_the_command_prints_that_line_alone_and_fails(tmp_path):
    done = subprocess_adaptrl("env=Maze3", cwd=tmp_path, status=2)
    assert not done.stdout
    assert done.stderr == "error: env=Maze3 is unknown; did you mean maze3?\n"


def test_an_out_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match="cannot be written"):
        adaptrl("agent=tile_coding", f"out={tmp_path / 'file' / 'runs'}")


CLEAN = "# @package _global_\n# Für Zoë\ndefaults: [xcsf_c]\n"
CLEAN += "agent:\n  population_size: 5000\n  error_threshold: 0.001\n  discount: 1.0\n"


def with_file(tmp_path, content, name="agent/mine.yaml", line="agent=mine"):
    path = tmp_path / "my conf é" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return job(line, "--config-dir", tmp_path / "my conf é")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace("1.0", "1"),
        CLEAN.replace("5000", "5000.0"),
        CLEAN.replace("5000", "5e3"),
        CLEAN.replace("5000", "5_000"),
        CLEAN.replace("5000", "'5000'"),
        CLEAN.rstrip(),
    ],
    ids=[
        "bom",
        "crlf",
        "both",
        "exponent",
        "int",
        "float",
        "5e3",
        "underscore",
        "quoted",
        "no-last-newline",
    ],
)
def test_a_file_as_people_save_it_gives_the_same_run(saved, tmp_path):
    clean, other = with_file(tmp_path, CLEAN), with_file(tmp_path, saved)
    assert (other.agent.population_size, other.agent.error_threshold, other.agent.discount) == (
        5000,
        0.001,
        1,
    )
    assert (other.folder.path, other.config) == (clean.folder.path, clean.config)


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (CLEAN.replace("  discount", "\tdiscount"), r"mine\.yaml, line 7: a tab"),
        (CLEAN.replace("0.001", "0,001"), r"mine\.yaml, line 6: 0,001 has a comma"),
        (CLEAN.replace("5000", "5,000"), r"mine\.yaml, line 5: 5,000 has a comma"),
        (CLEAN.replace(": 5000", ":\xa05000"), r"mine\.yaml, line 5: it has a no-break space"),
        (CLEAN.replace("5000", "0500"), r"line 5: 0500 has a leading zero"),
        (CLEAN + "  discount: 0.5\n", r"mine\.yaml, line 8: found duplicate key discount"),
        (CLEAN + "  discuont: 0.5\n", r"did you mean agent\.discount"),
        (CLEAN.replace("1.0", "{default: 1, acrobat: 0.9}"), r"did you mean acrobot\?"),
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        ("", "holds no settings"),
        ("discount: 0.5\n", r"start its file with `defaults: \[xcsf_rtc\]`"),
        ("defaults: [xcsf_q]\n", "xcsf_q"),
        (
            "defaults: [xcsf_c]\ndiscount: !!python/object/apply:os.getpid []\n",
            r"mine\.yaml, line 2",
        ),
        ("# " + "x" * 2**20, "larger than the limit"),
    ],
    ids=lambda value: "" if len(value) > 45 else None,
)
def test_an_ambiguous_file_gets_a_message_with_its_cause(saved, expected, tmp_path):
    with pytest.raises(UserError, match=expected):
        with_file(tmp_path, saved)


def test_a_file_with_a_built_in_name_is_not_silently_ignored(tmp_path):
    with pytest.raises(UserError, match=r"maze1\.yaml has the name of a built-in env"):
        with_file(tmp_path, "defaults: [gridworld]\n", "env/maze1.yaml", "env=maze1")


def test_a_file_in_the_wrong_place_is_pointed_out(tmp_path):
    with pytest.raises(UserError, match=r"move .*mine\.yml to .*env.mine\.yaml"):
        with_file(tmp_path, "defaults: [gridworld]\n", "mine.yml", "env=mine")


def test_a_derived_agent_keeps_its_parents_defaults_for_each_env(tmp_path):
    text = "defaults: [gng_q_plus]\ntie_tolerance: 0.5\n"
    made = with_file(tmp_path, text, line="env=acrobot agent=mine")
    assert (made.agent.forget_errors, made.agent.inherit_visits, made.agent.tie_tolerance) == (
        True,
        False,
        0.5,
    )
    assert not job("env=acrobot agent=gng_q_plus agent.forget_errors=false").agent.forget_errors


def test_a_derived_env_keeps_its_parents_protocol_and_agent_defaults(tmp_path):
    made = with_file(
        tmp_path,
        "defaults: [acrobot]\ntorque: 3\n",
        "env/stärker.yaml",
        "env=stärker agent=gng_q_plus",
    )
    assert (made.env.torque, made.protocol.episodes, made.protocol.tests) == (3, 40000, 250)
    assert made.agent.forget_errors


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("env=maze1", (1000, 1, 1, False, 1000, 1000)),
        ("env=maze4", (2000, 1, 1, False, 1000, 1000)),
        ("env=maze4 protocol=learn_test protocol.max_steps=9", (2000, 10, 250, True, 9, 9)),
        ("env=continuous_world", (10000, 10, 250, True, 400, 400)),
        ("env=continuous_world env.dims=6", (5000, 10, 250, True, 160000, 160000)),
        ("env=continuous_world env.step_size=0.01", (10000, 10, 250, True, 10000, 10000)),
        ("env=acrobot", (40000, 10, 250, True, 5000, 3000)),
        ("env=acrobot protocol=alternating", (40000, 1, 1, False, 5000, 3000)),
        ("env=gymnasium env.id=MountainCar-v0", (1000, 10, 5, True, 200, 200)),
    ],
)
def test_the_env_picks_its_papers_protocol(line, expected):
    assert tuple(vars(job(line).protocol).values()) == (*expected, None, None, False)


@pytest.mark.parametrize(
    ("line", "folder"),
    [
        ("env=maze3 agent=xcsf_rtc", "maze3/xcsf_rtc/default-dad4853cdbb6"),
        (
            "env=maze3 seeds=9 first_seed=4 workers=1 force=true agent.discount=.950",
            "maze3/xcsf_rtc/default-dad4853cdbb6",
        ),
        ("env=maze1 agent=tile_coding", "maze1/tile_coding/default-ea75db829bac"),
        ("env=acrobot agent=gng_q_plus", "acrobot/gng_q_plus/default-f9b7ad606bdc"),
        (
            "env=continuous_world env.dims=3 agent=gng_q_plus protocol.tests=25",
            "continuous_world/gng_q_plus/dims-3_tests-25-846068230de5",
        ),
    ],
)
def test_hashes_never_change(line, folder):
    assert job(line).folder.path.as_posix() == f"runs/{folder}"


def test_a_setting_added_later_stays_out_of_the_hash_at_its_old_value():
    class Later(Schema):
        rate: float
        bonus: float = 0.0

    assert hashed_values(read(Later, {"rate": 1, "bonus": 0})) == {"rate": 1.0}
    assert hashed_values(read(Later, {"rate": 1})) == {"rate": 1.0}
    assert hashed_values(read(Later, {"rate": 1, "bonus": 2})) == {"rate": 1.0, "bonus": 2.0}


def test_folder_names_are_short_and_safe():
    walls = ",".join(f"[0.{n}1,0.2,0.{n}3,0.7]" for n in range(1, 9))
    assert re.fullmatch(
        r"obstacles-[\w.-]{1,50}-[0-9a-f]{12}", job(f"env.obstacles=[{walls}]").folder.path.name
    )


def test_a_folders_name_is_never_cut_inside_a_number():
    for width in range(1, 60):
        name = folder_name([f"agent.{'x' * width}=1", "protocol.episodes=500", "protocol.tests=25"])
        assert re.fullmatch(r"changed|x+-1(_episodes-500(_tests-25)?)?", name) and len(name) <= 60
        listed = folder_name([f"env.{'x' * width}=[{','.join(['0.125'] * 20)}]"])
        assert re.fullmatch(r"changed|x+(-0\.125)+", listed)


def test_an_entry_for_an_env_takes_effect_or_is_said_not_to(capsys):
    assert job("agent.discount.maze1=0.5").agent.discount == 0.5
    assert job("env=gymnasium agent.discount.CartPole-v1=0.5").agent.discount == 0.5
    assert job("-m env=maze1,acrobot agent.discount.acrobot=0.5").agent.discount == 0.95
    assert job("agent.discount={default:0.5,MyOwnTask-v3:1}").agent.discount == 0.5
    assert all("replaced whole" in line for line in capsys.readouterr().err.splitlines())
    job("agent.discount.default=0.5")
    assert "agent.discount.default has no effect" in capsys.readouterr().err
    job("agent.discount={default:0.5,MyCartPole-v1:1}")
    assert "not registered; did you mean CartPole-v1?" in capsys.readouterr().err
