"""Mazes: their optimum, goals, starts and noise, text maps, and random layouts."""

import hashlib
import math
import random
import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from support import adaptrl, job, only_run

from adaptrl.core.errors import UserError
from adaptrl.core.rng import stream
from adaptrl.envs.random_maze import MAX_WALLS, random_walls

OFF_LATTICE = "env.obstacles=[[0.313,0,0.317,0.777],[0.317,0.4,0.613,0.401],[0.7,0.52,1,0.6]]"
MAP = "#######\n#S.#..#\n#....##\n#G.#..#\n#######\n"


@pytest.fixture(autouse=True)
def with_a_map(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("map.txt").write_text(MAP)


def from_text(text, *words):
    Path("other.txt").write_bytes(text.encode())
    return job("env.map=other.txt", *words)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gridworld", 19.048), ("maze1", 32.078), ("maze2", 37.503), ("maze3", 28.221),
     ("maze4", 52.697)],
)  # fmt: skip
def test_the_optimum_is_that_of_a_separate_search(name, expected):
    assert job(f"env={name}").env.optimum() == (pytest.approx(expected, abs=6e-4), True)


def shortest_path(env, start):
    frontier, seen = [start], set()
    for steps in range(1, 200):
        moves = [env.step(state, action, None) for state in frontier for action in range(4)]
        if any(arrived for _, _, arrived in moves):
            return steps
        fresh = {(round(x, 11), round(y, 11)): (x, y) for (x, y), _, _ in moves}
        frontier = [state for key, state in fresh.items() if key not in seen]
        seen |= fresh.keys()


@pytest.mark.parametrize(
    "line",
    [
        f"env=gridworld {OFF_LATTICE}",
        f"env=gridworld {OFF_LATTICE} env.step_size=0.13",
        "env=maze3 env.goal=[0.51,0.33,0.58,0.4]",
        "env=maze1 env.goal=[[0,0,0.1,0.1],[0.8,0.8,0.9,0.9]]",
        "env=maze1 env.start=[0.1,0.1]",
        "env=gridworld env.start=[1,0.45] env.goal=[0,0,0.1,0.1]",
        "env.map=map.txt env.start=[0,0,1,1]",
        "env=random_maze env.walls=9 env.step_size=0.07",
    ],
)
def test_optimal_steps_equal_a_search_over_real_moves(line):
    settings = job(line).env
    env, rng = settings.build(), stream(0)
    for start in {env.reset(rng) for _ in range(3)}:
        assert settings.solution().steps_from(*start) == shortest_path(env, start)
    starts = np.array([env.reset(rng) for _ in range(3000)])
    steps = settings.optimal_steps(starts)
    error = 3 * steps.std() / len(steps) ** 0.5
    assert settings.optimum() == (pytest.approx(steps.mean(), abs=error), True)


def test_the_optimum_of_a_map_with_one_move_a_cell_is_counted_in_cells():
    text = "TTTTTTT\nT**F**T\nTOOOO*T\nT*****T\nTTTTTTT"
    moves = [2, 1, 1, 2, 3, 4, 5, 6, 7, 8]
    assert from_text(text, f"env.step_size={1 / 7}").env.optimum() == (
        pytest.approx(np.mean(moves)),
        True,
    )


def test_the_optimum_of_a_very_irregular_maze_is_labelled_an_estimate():
    corners = np.random.default_rng(0).uniform(0.05, 0.85, (40, 2))
    boxes = str(np.hstack([corners, corners + 0.0013]).tolist()).replace(" ", "")
    optimum = job(f"env=gridworld env.obstacles={boxes}").env.optimum()
    assert optimum == (pytest.approx(19.05, abs=0.3), False)


def test_the_estimate_with_noise_is_what_following_it_costs(capsys):
    settings, rng = job("env=maze3 env.noise=0.05").env, stream(0)
    env, solution, lengths = settings.build(), settings.solution(), []
    for _ in range(150):
        state, arrived, steps = env.reset(rng), False, 0
        while not arrived:
            calm = [env._replace(noise=0.0).step(state, a, None)[0] for a in range(4)]
            action = int(np.argmin(solution.steps_from(*np.transpose(calm))))
            (state, _, arrived), steps = env.step(state, action, rng), steps + 1
        lengths.append(steps)
    assert settings.optimum() == (pytest.approx(np.mean(lengths), rel=0.08), False)
    assert settings.optimum().steps > 1.05 * job("env=maze3").env.optimum().steps
    adaptrl("env=maze3 env.noise=0.05 agent=tile_coding protocol.episodes=1")
    assert "(an estimate)" in capsys.readouterr().out


def test_noise_has_the_given_deviation_on_each_axis():
    env, rng = job("env=gridworld env.noise=0.02").env.build(), stream(0)
    ends = np.array([env.step((0.5, 0.5), 1, rng)[0] for _ in range(2000)])
    assert ends.mean(axis=0) == pytest.approx([0.55, 0.5], abs=0.002)
    assert ends.std(axis=0) == pytest.approx([0.02, 0.02], rel=0.06)


@pytest.mark.parametrize(
    "line",
    ["env=maze3", "env=maze4 env.noise=0.03", f"env=gridworld {OFF_LATTICE}",
     f"env=gridworld {OFF_LATTICE} env.noise=0.5", "env.map=map.txt env.noise=0.1"],
)  # fmt: skip
def test_no_move_crosses_a_wall_or_ends_in_one(line):
    settings, rng, draw = job(line).env, stream(0), random.Random(0)
    env, blocked = settings.build(), 0
    for _ in range(150):
        state = env.reset(rng)
        for action in [draw.randrange(4)] * 8 + [draw.randrange(4)] * 8:
            after = env.step(state, action, rng)[0]
            (left, right), (low, high) = (sorted(pair) for pair in zip(state, after, strict=True))
            for x0, y0, x1, y1 in settings.obstacles:
                assert right < x0 or left > x1 or high < y0 or low > y1
            blocked += math.dist(state, after) < 0.049
            state = after
    assert blocked > 100


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("env.goal=[0.5,0.5]", "is not [x0,y0,x1,y1]"),
        ("env.goal=[]", "is not [x0,y0,x1,y1]"),
        ("env.goal=[0.745,0.2,0.755,0.3]", "env.goal=[0.745,0.2,0.755,0.3] lies in an obstacle"),
        ("env.goal=[0,0,1,1]", "leaves no room to start in"),
        ("env.goal=[0.52,0.52,0.53,0.53]", "pass over the goal or a gap on the way to it"),
        ("env.start=[0.75,0.5]", "lies in an obstacle or the goal"),
        ("env.start=[0.96,0.96,1,1]", "lies in an obstacle or the goal"),
        ("env.start=[2,0]", "lies outside the square"),
        ("env.start=[0.1,0.2,0.3]", "is not [x0,y0,x1,y1]"),
        ("env.noise=-1", "out of range"),
        ("env.map=map.txt env.obstacles=[]", "env.map gives the obstacles"),
        ("env.map=none.txt", "is not a file"),
        ("env=random_maze env.map=map.txt", "unknown setting env.map"),
        ("env=random_maze env.walls=21", "at most 20"),
    ],
)
def test_a_maze_that_cannot_be_played_is_refused(words, expected):
    with pytest.raises(UserError, match=re.escape(expected)):
        job(words)


def test_a_map_has_square_cells_and_its_first_line_on_top():
    env = job("env.map=map.txt").env
    maze = env.build()
    drawn = [[maze.is_free(((x + 0.5) / 7, (y + 0.5) / 7)) for x in range(7)] for y in range(7)]
    assert drawn == [[cell != "#" for cell in row] for row in MAP.split()[::-1] + ["#" * 7] * 2]
    assert np.allclose(np.array([env.goal, env.start]) * 7, [[1, 1, 2, 2], [1, 3, 2, 4]])


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + MAP.replace("\n", "\r\n"),
        "\n \n" + MAP.replace("\n", " \t\n") + "\n\n",
        "".join(f"    {row}\n" for row in MAP.split()),
        "  " + MAP.strip(),
        MAP.replace(".", " "),
        MAP.translate(str.maketrans("#.G", "O*F")).replace("O", "T", 9),
    ],
)
def test_a_map_is_the_same_run_however_it_is_saved(text):
    assert from_text(text).hash == job("env.map=map.txt").hash


PACMAN = MAP.translate(str.maketrans("#.SG", "% P."))
MOVING_AI = "type octile\nheight 4\nwidth 6\nmap\n@@@@@@\n@.GT.@\n@S.W.@\n@@O@@@\n"


def test_a_woods_map_has_two_rocks_and_two_foods():
    assert from_text(".QF.\n.OG.\n....").hash == from_text(".#G.\n.#G.\n....").hash


@pytest.mark.parametrize("text", [PACMAN, "\ufeff\n" + PACMAN.replace("\n", " \r\n")])
def test_the_food_of_a_pacman_layout_is_its_goal(text):
    assert from_text(text).hash == job("env.map=map.txt").hash


def test_a_layout_for_the_game_of_pacman_gives_its_walls_and_start():
    game = PACMAN.replace("%    %%", "%Go..%%")
    with pytest.raises(UserError, match="line 3, column 2: 'G' is a ghost"):
        from_text(game)
    goal = "env.goal=[0.6,0.15,0.7,0.25]"
    assert from_text(game, goal).hash == job("env.map=map.txt", goal).hash


def test_a_moving_ai_map_needs_a_goal_and_starts_in_its_largest_room():
    with pytest.raises(UserError, match=r"line 5, column 1: .* has no goal") as refusal:
        from_text(MOVING_AI)
    env = from_text(MOVING_AI, str(refusal.value).split("'")[-2]).env
    assert np.allclose(np.array([env.goal, env.start]) * 6, [[2, 1, 3, 2], [1, 1, 3, 3]])
    maze = env.build()
    drawn = [[maze.is_free(((x + 0.5) / 6, (y + 0.5) / 6)) for x in range(6)] for y in range(4)]
    assert drawn == [[cell in ".GS" for cell in row] for row in MOVING_AI.split()[:-5:-1]]


def test_spaces_at_the_ends_of_rows_are_cells_if_the_rows_make_a_block():
    assert from_text(" .G\n.. \n").hash == from_text("..G\n...\n").hash


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (MAP.replace("#....##", "#....#"), "line 3, column 7: this row has 6 cells"),
        ("\n\n" + MAP.replace("#######", "########", 1), "line 3, column 8: this row has 8"),
        (MAP.replace("\n#....", "\n\n#...."), "line 3, column 1: this row has 0"),
        (MAP.replace("#....", "#.X.."), "line 3, column 3: 'X' is unknown"),
        ("  ...\n  .\tG", "line 2, column 4: '\\t' is unknown"),
        ("\n" + MAP.replace("G", "."), "line 2, column 1: the map that starts here has no goal"),
        (MAP.replace("#....##", "#..#.##"), "line 2, column 5: this cell is sealed off"),
        ("G" + "." * 64, "the limit is 64 each way"),
        ("G" * 200_000, "too large for a map"),
        (" \n", "is empty"),
        ("T T T T\nT * F T\nT T T T", "line 1, column 2: a space follows every symbol"),
        ("##\n##", "has only walls"),
        (PACMAN.replace("P", "S"), "line 2, column 2: 'S' is unknown; a Pacman layout has"),
        (MAP.replace("#....", "#.%.."), "line 3, column 3: '%' is unknown"),
        (MOVING_AI.replace("W", "#"), "line 7, column 4: '#' is unknown; a Moving AI map has"),
        (MOVING_AI.replace("height 4", "height 5"), "line 2: the height is 5, but the map"),
    ],
    ids=range(16),
)
def test_a_bad_map_is_refused_with_its_line_and_column(text, expected):
    with pytest.raises(UserError, match=re.escape(expected)):
        from_text(text)


def test_a_map_finer_than_a_move_is_told_the_step_size_that_solves_it():
    rows = ["." * 41] * 20 + ["." * 20 + "G" + "." * 20] + ["." * 41] * 20
    with pytest.raises(UserError, match=r"try env\.step_size=") as refusal:
        from_text("\n".join(rows), "env.step_size=0.2")
    advised = from_text("\n".join(rows), str(refusal.value).split()[-1]).env
    assert advised.optimum() == (pytest.approx(2 * 41 * 2 * sum(range(21)) / (41**2 - 1)), True)


def test_a_run_stores_the_layout_and_needs_the_file_no_more(capsys):
    adaptrl("env.map=map.txt agent=tile_coding protocol.episodes=5")
    Path("map.txt").unlink()
    run = only_run("runs")
    assert run.parts[1] == "gridworld" and "map.txt" not in (run / "config.yaml").read_text()
    adaptrl("rerun", run)
    assert "1 reused" in capsys.readouterr().out


def test_a_yaml_file_names_a_map_beside_it_and_settings_win_over_its_marks():
    Path("own/env").mkdir(parents=True)
    Path("own/env/drawn.txt").write_text(MAP)
    Path("own/env/drawn.yaml").write_text("defaults: [gridworld]\nmap: drawn.txt")
    assert job("env=drawn --config-dir own").hash == job("env.map=map.txt").hash
    assert job("env=drawn --config-dir own env.start=[0.2,0.4]").env.start == (0.2, 0.4)


def test_a_map_is_exported_to_gymnasium():
    env = gymnasium.make("adaptrl/Gridworld-v0", map=Path("map.txt"))
    assert (env.reset(seed=0)[0] * 7).astype(int).tolist() == [1, 3]
    assert any(env.step(2)[2] for _ in range(6))


@pytest.mark.parametrize("line", ["env=random_maze", "env.map=map.txt"])
def test_every_maze_gets_the_defaults_for_mazes(line):
    assert job(f"{line} agent=cmac").agent == job("env=maze1 agent=cmac").agent


def test_random_layouts_never_change():
    walls = [list(random_walls(layout)) for layout in range(50)]
    assert hashlib.sha256(repr(walls).encode()).hexdigest()[:16] == "9a9e3bdabf181da3"


@pytest.mark.parametrize("layout", range(12))
def test_random_layouts_are_solvable_and_grow_harder_with_their_walls(layout):
    lines = (f"env=random_maze env.layout={layout} env.walls={n}" for n in (0, 5, MAX_WALLS))
    envs = [job(line).env for line in lines]
    assert [len(env.rectangles()) for env in envs] == [0, 5, MAX_WALLS]
    assert envs[0].optimum().steps < envs[2].optimum().steps < math.inf
    assert envs[2].rectangles()[:5] == envs[1].rectangles()
