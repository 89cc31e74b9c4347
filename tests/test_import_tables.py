"""`adaptrl import` on tables: their columns, their numbers, and damage to them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logs import CAR, assert_refused, load, stored_seeds, write

import adaptrl as api

CSV = "seed,steps,return\n0,200,-200.5\n0,150,-150\n3,120,-120\n3,200,-1200.25\n"
ROWS = [[0, 200, -200.5], [0, 150, -150], [3, 120, -120], [3, 200, -1200.25]]
pytestmark = pytest.mark.usefixtures("uncompiled_here")


@pytest.fixture(params=[2**21, 7], ids=["whole", "in_blocks"])
def block(request, monkeypatch):
    monkeypatch.setattr("adaptrl.importing.table.BLOCK", request.param)


def imported(text, **options):
    load(write("log.csv", text), **options)
    return api.load_runs()[["seed", "steps", "total_reward"]].to_numpy().tolist()


SAVED = {
    "clean": CSV,
    **{f"by {mark!r}": CSV.replace(",", mark) for mark in (";", "\t", "|", "  ", ", ")},
    "German": "\ufeffMine\r\n\r\n"
    + CSV.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;\n"),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CSV.replace("return", " Total Reward")),
    "pandas": pd.DataFrame(ROWS, columns=["seed", "steps", "Return"], dtype=float)
    .iloc[[0, 2, 1, 3]]
    .to_csv(),
    "totals": CSV.replace("0,150,", "0,350,").replace("3,200,", "3,320,"),
    "commented": "# " + CSV.replace("\n3,120", "\n# second seed, after lunch\n3,120"),
    "no last line end": CSV.rstrip(),
    "minus signs": CSV.replace("-", "\N{MINUS SIGN}"),
    "notes": CSV.replace("return\n", "return,note\n").replace("-150", '-150,"a, b\nc"'),
}


@pytest.mark.usefixtures("block")
@pytest.mark.parametrize("way", SAVED)
def test_a_table_gives_the_same_episodes_however_it_is_saved(way):
    assert imported(SAVED[way]) == ROWS


def test_returns_are_read_to_the_last_bit():
    rng = np.random.default_rng(0)
    returns = (rng.normal(size=500) * 10.0 ** rng.integers(-30, 30, 500)).tolist()
    load(write("log.csv", "steps,return\n" + "".join(f"9,{value!r}\n" for value in returns)))
    assert stored_seeds("total_reward") == [returns]


@pytest.mark.usefixtures("block")
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("3,20\n3,9,9\n", "line 6: return is missing"),
        ("3,20,-1,5\n", "line 6: it has more values than the header"),
        ("3,20,-1,5,6,7\n", "line 6: it has more values than the header"),
        ("3,20,nan\n", "line 6: return is missing"),
        ("3,20,inf\n", "line 6: return is 'inf', which is no number"),
        ("#DIV/0!,20,1\n", "line 6: seed is '#DIV/0!'"),
        ("3,20,#N/A\n", "line 6: return is '#N/A', which is no number"),
        ("3,0,1\n", "line 6: steps is 0"),
        ("3,2.5,1\n", "line 6: steps is 2.5"),
        ("3,1.000,1\n", "line 6: steps is '1.000', which may have a mark for thousands"),
        ('3,10,"-1,200"\n', "line 6: return is '-1,200', and line 2 has '-200.5'"),
        ('3,10,"-1\n', "line 6: a quotation mark is never closed"),
        ("3,10,\0\0\n", "line 6: it is damaged"),
        (CSV, "line 6: a second header starts here"),
        ("3,900,1\n", "the cap is 200"),
    ],
    ids=range(15),
)
def test_a_row_that_could_be_misread_is_named(rows, expected):
    assert_refused(expected, write("log.csv", CSV + rows))


def test_a_last_row_that_was_cut_off_is_left_out_and_named(capsys):
    assert imported(CSV + "3,2") == ROWS
    assert "line 6: this last row is cut off" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", "no header that names its columns"),
        ("a,b\n1,2\n", "has the columns a, b; say which is which, with --column total_reward=NAME"),
        ("seed,steps,return\n", "holds no episodes"),
        ("steps,return,return\n1,2,3\n", "it has two columns return"),
        ("episode,steps,return\n5,9,1\n10,9,1\n", "line 2: episode is 5, so episodes are missing"),
        ("agent,steps,return\ndqn,9,1\nppo,9,1\n", "its column agent holds both 'dqn' and 'ppo'"),
        ("seed,run,steps,return\n0,a,9,1\n0,b,9,1\n", "its column run has several values"),
        ("env,steps,return\nCartPole-v1,9,1\n", "is a log of CartPole-v1, not of MountainCar-v0"),
        ("total_steps,return\n50,1\n90,1\n50,1\n", "line 4: total_steps is 50, less than before"),
        ("time,total_steps,return\n1,50,1\n2,90,1\nTotal,140,2\n", "line 4: this row sums up"),
        ("mode,steps,return\ntrain,9,1\neval,9,1\n", "its column mode holds both"),
        ("is_eval,steps,return\n0,9,1\n1,9,1\n", "its column is_eval marks some rows as tests"),
        ("Step,reward\n20,20\n55,35\n", "has the columns Step, reward; say which is which"),
    ],
    ids=range(13),
)
def test_a_table_that_could_be_misread_is_refused(text, expected):
    assert_refused(expected, write("log.csv", text))


def test_a_file_of_another_encoding_or_past_the_limit_is_refused():
    Path("log.csv").write_text(CSV, encoding="utf-16")
    assert_refused("is not UTF-8 text", "log.csv")
    with Path("log.csv").open("wb") as file:
        file.truncate(250_000_001)
    assert_refused("larger than the limit of 250,000,000 bytes", "log.csv")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "the env that they were made on"),
        (f"{CAR} seeds=2", "has no part in an import"),
        (f"{CAR} steps=len", "write --column steps=len"),
        (f"{CAR} --column steps=len", "has no column len; give --column one of these: seed, steps"),
        (f"{CAR} --column step=steps", "step is unknown; did you mean steps"),
        (f"{CAR} --column steps=a --column steps=b", "names steps twice"),
        (f"{CAR} --vectorised yes", "--vectorised is for files such as"),
        (f"{CAR} --phase test", "need --column total_steps=NAME"),
    ],
)
def test_no_word_of_the_command_is_ignored(words, expected):
    assert_refused(expected, write("log.csv", CSV), words=words)


def test_named_columns_win_over_the_usual_ones():
    text = "id,seed2,steps,reward,len,score\n7,0,1,1,20,-19.5\n2,0,2,1,35,-34.5\n"
    rows = imported(text, seed="id", steps="len", total_reward="score")
    assert rows == [[2, 35, -34.5], [7, 20, -19.5]]


def test_each_value_of_a_run_column_is_a_seed():
    load(write("log.csv", "run,steps,return\nred,20,1\nblue,30,1\nred,40,1\n"))
    assert stored_seeds() == [[20, 40], [30]]


def test_all_seeds_of_a_file_are_read_as_totals_if_one_is():
    load(write("log.csv", "seed,steps,return\n0,10,1\n0,25,1\n1,150,1\n1,340,1\n"))
    assert stored_seeds() == [[10, 15], [150, 190]]


def test_lengths_that_add_up_to_the_totals_are_episodes_and_no_means(capsys):
    load(write("log.csv", "steps,total_steps,return\n20,20,1\n35,55,2\n"))
    assert stored_seeds("learned") == [[1, 2]]
    assert "DQN: training episodes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "total_steps", "total_reward"),
    [
        (
            "rollout/ep_rew_mean,time/total_timesteps,eval/mean_reward\n"
            ",100,\n-190.5,1000,\n,1500,-7\n-140,3000,\n",
            "time/total_timesteps", "rollout/ep_rew_mean",
        ),
        (
            "Epoch\tAverageEpRet\tEpLen\tTotalEnvInteracts\n"
            "0\t-190.5\t190.5\t1e+03\n1\t-140\t140\t3e+03\n",
            "TotalEnvInteracts", "AverageEpRet",
        ),
        ("Wall time,Step,Value\n1.7e9,1000,-190.5\n1.8e9,3000,-140\n", "Step", "Value"),
        (
            '"Step","a-test-1 - score","a-test-1 - score__MIN","b - score"\n'
            '"1000","-190.5","-199",""\n"2000","","","-3"\n"3000","-140","-150",""',
            "Step", "a-test-1 - score",
        ),
    ],
    ids=["Stable-Baselines3", "Spinning Up", "TensorBoard", "Weights & Biases"],
)  # fmt: skip
def test_a_curve_of_means_keeps_its_steps(text, total_steps, total_reward):
    load(write("log.csv", text), total_steps=total_steps, total_reward=total_reward)
    rows = api.load_runs()[["phase", "log.total_steps", "total_reward"]].to_numpy().tolist()
    assert rows == [["learn", 1000, -190.5], ["learn", 3000, -140]]


def test_a_download_from_tensorboard_has_what_was_logged_in_its_name():
    path = write("run-PPO_1-tag-eval_mean_reward.csv", "Step,Value\n10,1\n")
    load(path, total_steps="Step", total_reward="Value")
    assert stored_seeds("phase") == [["test"]]


def test_each_named_column_of_returns_is_a_seed():
    path = write("log.csv", "Step,a,b\n10,1,\n20,,2\n30,3,4\n")
    load(path, "--column=total_reward=a", total_reward="b", total_steps="Step")
    assert stored_seeds("log.total_steps") == [[10, 30], [20, 30]]
    assert stored_seeds("total_reward") == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("column", "flag", "phase"),
    [
        ("eval/mean_reward", "", "test"),
        ("AverageTestEpRet", "", "test"),
        ("latest", "", "learn"),
        ("Value", "--phase test", "test"),
        ("eval/mean_reward", "--phase learn", "learn"),
    ],
)
def test_the_name_of_a_column_or_a_flag_says_whether_it_holds_tests(column, flag, phase):
    path = write("log.csv", f"total_steps,{column}\n10,1\n")
    load(path, words=f"{CAR} {flag}", total_reward=column)
    assert stored_seeds("phase") == [[phase]]


@pytest.mark.parametrize(
    ("name", "phase"),
    [
        *((name, "test") for name in ("dqn/test_rew", "eval", "dqnEval2", "seed0-EVALUATIONS")),
        *((name, "learn") for name in ("LATEST", "group/retrieval", "train_rew", "ppo_eval10k")),
    ],
)
def test_the_name_of_a_file_says_whether_it_holds_tests(name, phase):
    load(write(f"{name}.csv", "total_steps,return\n10,1\n"))
    assert stored_seeds("phase") == [[phase]]


def test_a_folder_of_tables_gives_its_training_and_its_tests_apart():
    write("dqn/train.csv", "total_steps,return\n10,1\n")
    write("dqn/eval.csv", "total_steps,return\n10,2\n")
    load("dqn")
    assert api.load_runs().set_index("phase").total_reward.to_dict() == {"learn": 1, "test": 2}


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("eval/log", "n,score", "10,1"),
        ("Tests/seed_0/train", "n,score", "10,1"),
        ("train_test", "n,score", "10,1"),
        ("validation", "n,score", "10,1"),
        ("ppoeval", "n,score", "10,1"),
        ("log", "n,val_return", "10,1"),
        ("log", "eval_step,score", "10,1"),
        ("log", "n,score,mode", "10,1,eval"),
        ("log", "n,score,is_test", "10,1,True"),
    ],
)
def test_a_mere_hint_at_tests_needs_the_users_word(name, header, row):
    path = write(f"{name}.csv", f"{header}\n{row}\n")
    columns = dict(zip(("total_steps", "total_reward"), header.split(","), strict=False))
    for named in path, Path(path).absolute(), ".":
        assert_refused("import it with --phase test if so", named, **columns)
    load(path, "--phase=test", **columns)
    assert stored_seeds("phase") == [["test"]]


def test_the_working_folder_hints_at_tests_if_it_is_named_eval(monkeypatch):
    write("eval/log.csv", CSV)
    monkeypatch.chdir("eval")
    assert_refused("going by the name 'eval'", "log.csv")
