"""`adaptrl import`: which files make one seed, of which env, and what a second import does."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from forks import Fork
from logs import CAR, assert_refused, load, monitor, stored_seeds, write
from support import DATA, adaptrl, only_run

import adaptrl as api
from adaptrl.core.errors import UserError

# The envs of one run, and its episodes in order of time.
ENVS = [[30, 90, 110], [70, 20, 130], [50, 150]]
MERGED = [30, 50, 70, 20, 90, 150, 130, 110]
pytestmark = pytest.mark.usefixtures("uncompiled_here")


def vectorised(folder, start=0.0, envs=ENVS):
    texts = [monitor(own, start + rank / 1000) for rank, own in enumerate(envs)]
    return [write(f"{folder}/{rank}.monitor.csv", text) for rank, text in enumerate(texts)]


def rows_of(text):
    return text.split("\n", 2)[2]


@pytest.mark.parametrize(
    "named", ["a", "a/1.monitor.csv", "a/2.monitor.csv a/0.monitor.csv a", "."]
)
def test_the_files_of_a_vectorised_run_are_one_seed_however_they_are_named(named):
    vectorised("a")
    load(*named.split())
    assert stored_seeds() == [MERGED]


def test_a_folder_of_runs_has_a_seed_for_each_even_if_their_rows_are_equal(capsys):
    vectorised("all/a")
    vectorised("all/b", start=0.1)
    write("all/b/eval/monitor.csv", monitor([5]))
    write("all/b/notes.txt", "went well")
    load("all")
    assert stored_seeds() == [MERGED, MERGED]
    assert "not read: all/b/eval/monitor.csv, all/b/notes.txt" in capsys.readouterr().err


def test_a_folder_of_several_algorithms_or_envs_or_of_tests_is_not_pooled():
    write("zoo/ppo/MountainCar-v0_1/0.monitor.csv", monitor([30]))
    write("zoo/dqn/MountainCar-v0_1/0.monitor.csv", monitor([40], start=99))
    assert_refused("seem to be of different algorithms", "zoo")
    Path("zoo/ppo/Acrobot-v1_1").mkdir()
    tests = {"timesteps": [10], "results": [[-9.0]], "ep_lengths": [[9]]}
    np.savez("zoo/ppo/Acrobot-v1_1/evaluations.npz", **tests)
    assert_refused("is a log of Acrobot-v1", "zoo/ppo")
    write("own/test/monitor.csv", monitor([50]))
    assert_refused("is taken by its path for a log of tests", "own")
    write("own/ppo_eval10k/monitor.csv", monitor([60], start=9))
    load("own")
    assert stored_seeds() == [[60]]


@pytest.mark.parametrize(
    ("path", "named"),
    [
        ("a/eval/monitor.csv", "a/eval"),
        ("a/evals/monitor.csv", "a"),
        ("test.monitor.csv", "test.monitor.csv"),
    ],
)
def test_a_monitor_file_whose_path_hints_at_tests_needs_the_users_word(path, named):
    write(path, monitor([50]))
    assert_refused("if it holds training episodes, add --phase learn", named)
    load(named, "--phase=learn")
    assert stored_seeds() == [[50]]


@pytest.mark.parametrize(("name", "gap"), [("{}", 100), ("seed_{}", 0.001)])
def test_numbered_files_of_separate_runs_stay_apart(name, gap):
    for number, own in enumerate(ENVS):
        write(f"a/{name.format(number)}.monitor.csv", monitor(own, gap * number))
    load("a")
    assert stored_seeds() == ENVS


@pytest.mark.parametrize(
    ("answer", "expected"), [("yes", [[30, 90, 70, 20]]), ("no", [[30, 90], [70, 20]])]
)
def test_files_that_began_together_but_kept_no_step_need_the_users_word(answer, expected):
    write("a/0.monitor.csv", monitor([30, 90]))
    write("a/1.monitor.csv", monitor([70, 20], start=0.001, pace=0.1))
    assert_refused("did not keep in step; if they are the envs of one run add --vectorised", "a")
    load("a", "--vectorised", answer)
    assert stored_seeds() == expected


def test_a_run_that_lacks_the_file_of_an_env_is_refused():
    Path(vectorised("a")[1]).unlink()
    assert_refused("number 1 is not among them", "a")


def test_a_resumed_run_goes_on_though_its_time_starts_again():
    for path, more in zip(vectorised("a"), [[60], [10], [40]], strict=True):
        write(path, Path(path).read_text() + rows_of(monitor(more)))
    write("b/monitor.csv", monitor([100, 120]) + rows_of(monitor([15, 25])))
    load("a", "b")
    assert stored_seeds() == [[*MERGED, 10, 40, 60], [100, 120, 15, 25]]


@pytest.mark.parametrize("extra", ["reward", "step", "seed", "agent"])
def test_a_monitor_file_is_read_by_r_and_l_whatever_else_it_holds(extra):
    first, header, *rows = monitor([30, 90]).splitlines()
    lines = [first, f"{header},{extra}", *(f"{row},{n}" for n, row in enumerate(rows, 1))]
    load(write("monitor.csv", "\r\n".join(lines)))
    assert (stored_seeds(), stored_seeds("total_reward")) == ([[30, 90]], [[-30, -90]])
    assert_refused("--column is for other tables", "monitor.csv", steps=extra)


def test_a_monitor_file_that_a_spreadsheet_has_saved_is_the_same_seed():
    load(write("monitor.csv", monitor([30, 90])))
    first = '"#{""t_start"": 1600000000.0";" ""env_id"": ""MountainCar-v0""}";'
    saved = write("saved.csv", f"\ufeff{first}\r\nR;L;T\r\n-30;30;0,3\r\n-90;90;1,2\r\n")
    load(saved)
    assert stored_seeds() == [[30, 90]]
    assert_refused("is a log of MountainCar-v0", saved, words="env=maze1")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (monitor([30, 90]) + monitor([50], 99), "line 5: a second header starts here"),
        (monitor([30, 90]).rstrip() + monitor([50], 99), "line 4: a second header starts here"),
        (monitor([]) + "-1,1,9\n-2,2,8\n-3,3,7\n-4,4,6\n", "line 4: t is 8, earlier than the row"),
        (monitor([]), "holds no episodes"),
    ],
    ids=range(4),
)
def test_a_damaged_monitor_file_is_named(text, expected):
    assert_refused(expected, write("good.csv", monitor([9], 5)), write("monitor.csv", text))


def test_a_number_that_was_cut_off_makes_no_episode():
    load(write("monitor.csv", monitor([30, 90]) + "-125.0,12"))
    assert stored_seeds() == [[30, 90]]


@pytest.mark.parametrize(
    "text",
    [monitor, lambda lengths: "steps,return\n" + "".join(f"{n},1\n" for n in lengths)],
    ids=["monitor", "table"],
)
def test_a_log_replaces_itself_once_it_has_grown(text, capsys):
    steps = [[30], [30, 90], [30, 90], [30]], ["new", "grown", "unchanged", "a longer log is kept"]
    for lengths, outcome in zip(*steps, strict=True):
        load(write("log.csv", text(lengths)))
        assert outcome in capsys.readouterr().out
    load(Path("log.csv").rename("moved.csv"))
    write("moved.csv", text([30, 90, 50]))
    load("moved.csv")
    assert stored_seeds() == [[30, 90, 50]]
    assert_refused("has other episodes for that", write("moved.csv", text([30, 91, 50, 7])))


def test_a_vectorised_run_replaces_itself_once_it_has_grown():
    load(*vectorised("a", envs=[own[:1] for own in ENVS]))
    load(*vectorised("a"))
    assert stored_seeds() == [MERGED]


def test_a_new_run_at_the_place_of_an_old_one_is_a_new_seed():
    load(write("monitor.csv", monitor([30, 90])))
    load(write("monitor.csv", monitor([30, 90], start=500)))
    assert stored_seeds() == [[30, 90], [30, 90]]


def test_two_tables_with_equal_rows_both_count_and_that_is_said(capsys):
    load(*(write(name, "steps,return\n200,-200\n") for name in ("a.csv", "b.csv")))
    assert stored_seeds() == [[200], [200]]
    assert "b.csv has the same returns as seed 0" in capsys.readouterr().err


def test_a_seed_that_version_0_2_0_imported_is_known_and_can_grow():
    shutil.copytree(DATA / "format1_cases/imported", "runs")
    assert stored_seeds() == [[200, 90]]
    load(write("monitor.csv", monitor([200, 90, 70])))
    assert stored_seeds() == [[200, 90, 70]]


def test_one_env_of_a_run_that_was_imported_as_a_seed_is_not_counted_twice():
    shutil.copytree(DATA / "format1_cases/imported", "runs")
    assert_refused("import all its logs again", *vectorised("a", envs=[[200, 90], [150]]))


def test_imports_at_the_same_time_lose_nothing():
    runs = [[20 + n] * 20_000 for n in range(4)]
    paths = [write(f"{n}/monitor.csv", monitor(own, start=n)) for n, own in enumerate(runs)]
    for process in [Fork(f"import {CAR} --name DQN", path) for path in paths]:
        process.ends_with(0)
    assert sorted(stored_seeds()) == runs


@pytest.mark.parametrize(
    ("made_on", "words", "expected"),
    [
        ("MountainCar-v0", "env=gymnasium", "write env=MountainCar-v0"),
        ("MountainCar-v0", "env=mountain_car", "write env=MountainCar-v0"),
        ("Taxi-v2", CAR, "write env=Taxi-v2"),
        ("adaptrl/Maze2-v0", "env=maze1", "write env=maze2"),
    ],
)
def test_a_log_of_another_env_is_refused_with_the_words_that_import_it(made_on, words, expected):
    path = write("monitor.csv", monitor([30], env=made_on))
    assert_refused(expected, path, words=words)
    load(path, words=expected.removeprefix("write "))
    assert stored_seeds() == [[30]]


@pytest.mark.parametrize(
    ("arrays", "expected"),
    [
        ({"results": np.array([[Path()]], object)}, "is never unpickled"),
        ({"results": None}, "has no array results"),
        ({"results": [[np.nan]]}, "one finite number"),
        ({"timesteps": [10, 20]}, "a row of results and of ep_lengths for each of timesteps"),
        ({"ep_lengths": [[0]]}, "ep_lengths must be whole numbers from 1"),
    ],
)
def test_bad_evaluations_are_refused(arrays, expected):
    arrays = {"timesteps": [10], "results": [[-9.0]], "ep_lengths": [[9]]} | arrays
    np.savez("evaluations.npz", **{k: v for k, v in arrays.items() if v is not None})
    assert_refused(expected, "evaluations.npz")


def test_a_folder_gives_its_training_episodes_and_its_tests():
    vectorised("a")
    lengths = np.array([[200, 180], [120, 110]])
    np.savez("a/evaluations.npz", timesteps=[300, 600], results=0.5 - lengths, ep_lengths=lengths)
    load("a")
    assert stored_seeds() == [MERGED, [200, 180, 120, 110]]
    tests = api.load_runs().query("phase == 'test'")
    assert tests["log.total_steps"].tolist() == [300, 300, 600, 600]
    assert tests.total_reward.tolist() == [-199.5, -179.5, -119.5, -109.5]
    assert tests.terminated.tolist() == [False, True, True, True]


@pytest.mark.parametrize("name", [" ", "cmac"])
def test_an_import_cannot_pass_for_one_of_our_agents(name):
    with pytest.raises(UserError, match="is empty or one of our agents"):
        load(write("monitor.csv", monitor([30])), name=name)


def test_an_import_is_done_has_no_agent_and_its_name_chooses_no_path(capsys):
    load(write("monitor.csv", monitor([30])), name="../../x <b>")
    adaptrl("status")
    assert "1 of 1" in capsys.readouterr().out
    for command in "show", "rerun":
        with pytest.raises(UserError, match="was imported, so it has no agent"):
            adaptrl(command, only_run("runs"))
