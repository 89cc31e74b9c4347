"""`adaptrl show`. It draws few pixels, as plain Python, so that nothing new is compiled."""

import re
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pandas as pd
import pytest
import yaml
from support import AGENTS, adaptrl, busy, light

import adaptrl as api
from adaptrl.analysis import optimal
from adaptrl.config.catalogue import Catalogue
from adaptrl.config.compose import compose
from adaptrl.core.errors import UserError
from adaptrl.engine.trajectories import trajectories
from adaptrl.extend import Box, Scene, Space
from adaptrl.present.pictures import gallery, values
from adaptrl.present.pictures.view import View, view_of
from adaptrl.present.publish import Picture
from adaptrl.runs.folder import RunFolder

TINY = "protocol.episodes=4", "protocol.max_steps=20", "protocol.max_test_steps=10"

CORRIDOR = """
import pathlib
from typing import ClassVar, NamedTuple
from adaptrl.extend import EnvSettings, Space, compiled

@compiled
class Corridor(NamedTuple):
    length: float

    def reset(self, rng):
        return (0.0,)

    def step(self, state, action, rng):
        x = min(max(state[0] + 2 * action - 1, 0.0), self.length)
        return (x,), -2.0, x >= self.length

class Settings(EnvSettings):
    length: float
    deterministic: ClassVar[bool] = True

    def space(self):
        pathlib.Path("ran").touch()
        return Space((0.0,), (self.length,), actions=2)

    def build(self):
        return Corridor(self.length)
"""
WRAPPED = """
from typing import NamedTuple
from adaptrl.extend import GngQPlusSettings, compiled_agent

@compiled_agent
class Wrapped(NamedTuple):
    inner: object

    def act(self, *args): return self.inner.act(*args)
    def learn(self, *args): return self.inner.learn(*args)
    def predict(self, *args): self.inner.predict(*args)

class Settings(GngQPlusSettings):
    def build(self, space, rng):
        return Wrapped(super().build(space, rng))
"""
SHAPES = "continuous_world env.dims=1", "acrobot"
# The pictures of each agent's parts, in a maze.
PARTS = {
    **{name: {"conditions", "tiles"} for name in ("xcsf_guided", "xcsf_rc", "xcsf_rtc", "xcsf_tc")},
    **{name: {"conditions"} for name in ("xcsf_c", "xcsf_linear")},
    **{name: {"neurons"} for name in ("gng_q", "gng_q_merge", "gng_q_plus")},
    "adaptive_tiles": {"tiles"},
    "auto": {"cells"},
    "multiscale": {"tilings"},
    "vqql": {"codebook"},
}


pytestmark = pytest.mark.usefixtures("nothing_new_compiled", "few_pixels")


@pytest.fixture
def own_files():
    for name, text in {
        "env/corridor.py": CORRIDOR,
        "env/corridor.yaml": "code: corridor.py\nlength: 10\n",
        "agent/mine.py": "from adaptrl.agents import gng_q\nclass Settings(gng_q.Settings): pass\n",
        "agent/mine.yaml": "defaults: [gng_q, _self_]\ncode: mine.py\n",
    }.items():
        Path("own", name).parent.mkdir(parents=True, exist_ok=True)
        Path("own", name).write_text(text)
    return "--config-dir=own"


def trained(*words):
    table = api.train(*TINY, "protocol.tests=1", *words)
    return RunFolder(table["run"].iloc[0]), table


def job_of(**overrides):
    return compose(overrides, Catalogue())


def agent_page(folder, wanted, trust_code):
    job = gallery.job_to_draw(folder, trust_code, (), animate=False, video=False)
    return gallery.agent_page(folder, 0, job, wanted, trust_code)


def pictures(exhibits):
    return {e.name: e for e in exhibits if isinstance(e, Picture)}


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("env=acrobot agent=xcsf_linear", {"conditions"}),
        ("env=continuous_world env.dims=1 agent=xcsf_tc", {"conditions", "tiles"}),
        ("env=continuous_world env.dims=1 agent=gng_q", {"neurons"}),
        ("env=continuous_world env.dims=5 agent=gng_q_plus", {"neurons"}),
        ("env=continuous_world env.dims=1 agent=auto", {"cells"}),
        ("env=acrobot agent=auto", {"cells"}),
        (f"env=continuous_world env.dims=1 {light('multiscale')}", {"tilings"}),
        (f"env=acrobot {light('multiscale')}", {"tilings"}),
        *((f"env={env} agent=adaptive_tiles", {"tiles"}) for env in SHAPES),
        *((f"env={env} {light('vqql')}", {"codebook"}) for env in SHAPES),
        ("env=maze1 agent=vqql agent.codewords=30", {"codebook"}),  # still without a codebook
        ("env=puddle_world agent=tile_coding", set()),
        ("env=mountain_car agent=fourier", set()),
        ("env=gymnasium agent=cmac", set()),
    ],
)
def test_each_kind_of_agent_gets_its_pictures_in_other_spaces(words, names):
    folder, _ = trained(*words.split())
    assert pictures(agent_page(folder, None, True)).keys() == {"values", "paths", *names}


def test_show_writes_a_page_and_the_whole_population_and_leaves_the_run_alone():
    folder, table = trained("env=maze3", "agent=xcsf_linear", "first_seed=3")

    def content():
        return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}

    before = content()
    adaptrl("show", str(folder.path))
    assert content() == before
    out = Path("runs/show", folder.path.name, "seed_0003")
    assert (out / "index.html").read_text().count("<img") == len([*out.glob("*.pdf")]) == 3
    parts = pd.read_csv(out / "parts.csv")
    assert len(parts) == table["classifiers"].iloc[-1]
    assert parts["numerosity"].sum() == table["microclassifiers"].iloc[-1]


def test_the_table_of_classifiers_has_the_tiles_that_the_run_recorded():
    folder, table = trained("env=maze1", "agent=xcsf_rtc")
    parts = api.load_agent(folder.path).parts()
    for name in "tilings", "resolution":
        mean = np.average(parts[name], weights=parts["numerosity"])
        assert mean == pytest.approx(table[f"mean_{name}"].iloc[-1])


def system_prediction(rules, state, predictions):
    """XCSF's value of each action, from the table's rules that match a state."""
    lower, upper = (rules.filter(like=side).to_numpy() for side in ("lower", "upper"))
    weights = rules.fitness * ((lower <= state) & (state <= upper)).all(axis=1)
    return (weights * predictions).groupby(rules.action).sum() / weights.groupby(rules.action).sum()


def test_the_table_of_linear_classifiers_is_enough_to_work_out_the_agents_values():
    folder, _ = trained("env=mountain_car", "agent=xcsf_linear")
    agent = api.load_agent(folder.path)
    rules, state = agent.parts(), np.array([-0.5, 0.003])
    centres = (rules.filter(like="lower").to_numpy() + rules.filter(like="upper").to_numpy()) / 2
    change = (rules.filter(like="slope").to_numpy() * (state - centres)).sum(axis=1)
    assert change.any()
    values = system_prediction(rules, state, rules.prediction + change)
    np.testing.assert_allclose(values, agent.q_values(state), rtol=1e-6)


def test_a_classifier_with_tiles_gives_the_range_of_its_predictions():
    folder, _ = trained("env=mountain_car", "agent=xcsf_rtc")
    agent = api.load_agent(folder.path)
    rules, state = agent.parts(), np.array([-0.5, 0.003])
    low, high = rules.prediction_min, rules.prediction_max
    assert rules.prediction.between(low, high).all() and (low < high).any()
    ends = (system_prediction(rules, state, end) for end in (low - 1e-9, high + 1e-9))
    assert pd.Series(agent.q_values(state)).between(*ends).all()


def test_each_neuron_in_the_table_has_the_values_that_the_agent_gives_at_its_position():
    folder, table = trained("env=mountain_car", "agent=gng_q", "agent.insert_every=10")
    parts = api.load_agent(folder.path).parts()
    assert len(parts) == table["neurons"].iloc[-1] > 2
    q = api.load_agent(folder.path).q_values(parts[["position_0", "position_1"]])
    np.testing.assert_array_equal(q, parts[["q_0", "q_1", "q_2"]])


def test_paths_are_normalised_as_they_were_in_learning():
    wrappers = "env.wrappers=[gymnasium.wrappers.NormalizeObservation]"
    folder, _ = trained("env=MountainCar-v0", "agent=cmac", wrappers)
    paths = pictures(agent_page(folder, None, True))["paths"].figure.axes[0].lines
    # A new normaliser would map its first observation to about 0, whatever that is.
    assert abs(paths[0].get_xdata()[0]) > 0.05


def test_a_slice_shows_the_agents_values_in_that_plane():
    folder, _ = trained("env=acrobot", "agent=fourier")
    picture = pictures(agent_page(folder, "0.5,:,-1,:", False))["values"]
    image = picture.figure.axes[0].images[0].get_array()
    lower_right = 0.5, np.pi * 7 / 8, -1, -9 * np.pi * 7 / 8
    assert image[0, -1] == pytest.approx(api.load_agent(folder.path).q_values(lower_right).max())
    assert "angle θ₁ = 0.5" in picture.caption


@pytest.mark.parametrize("wanted", [":,:", ":,:,:,0", ":,:,0,x", ":,:,0,99", ":,:,0,nan", ""])
def test_a_bad_slice_is_refused(wanted):
    job = job_of(env="acrobot")
    with pytest.raises(UserError, match="--slice"):
        view_of(job.space, job.env, wanted)


def test_a_stored_env_is_run_only_with_trust(own_files):
    folder, _ = trained("env=corridor", "agent=grid_q", own_files)
    Path("ran").unlink()
    assert pictures(agent_page(folder, None, False)).keys() == {"values"}
    assert not Path("ran").exists()
    assert "paths" in pictures(agent_page(folder, None, True))
    assert Path("ran").exists()


@pytest.mark.usefixtures("unsaved_pictures")
def test_a_gymnasium_id_is_not_made_without_trust(monkeypatch, capsys):
    folder, _ = trained("env=gymnasium", "agent=grid_q")
    monkeypatch.setattr(gymnasium, "make", lambda *_, **__: pytest.fail("the env was made"))
    adaptrl("show", str(folder.path), "--out", "page")
    assert "--trust-code" in capsys.readouterr().err
    assert [path.name for path in Path("page").glob("*.png")] == ["values.png"]


def test_a_stored_agent_needs_trust_and_is_then_drawn_like_its_parent(own_files):
    folder, _ = trained("agent=mine", own_files)
    with pytest.raises(UserError, match="--trust-code"):
        adaptrl("show", str(folder.path))
    assert "neurons" in pictures(agent_page(folder, None, True))


def test_a_variant_with_another_layout_has_its_values_and_paths_drawn(own_files):
    Path("own/agent/mine.py").write_text(WRAPPED)
    Path("own/agent/mine.yaml").write_text("defaults: [gng_q_plus, _self_]\ncode: mine.py\n")
    folder, _ = trained("agent=mine", own_files)
    assert pictures(agent_page(folder, None, True)).keys() == {"values", "paths"}


@pytest.mark.parametrize("name", AGENTS)
def test_every_agent_is_shown(name):
    folder, _ = trained(*busy(name).split(), "protocol.episodes=6", "protocol.max_steps=25")
    shown = pictures(agent_page(folder, None, False))
    assert shown.keys() == {"values", "paths", *PARTS.get(name, ())}


@pytest.mark.usefixtures("unsaved_pictures")
def test_names_from_a_run_stay_text_and_choose_no_path():
    folder, _ = trained("agent=grid_q")
    config = yaml.safe_load(folder.config_file.read_text())
    config["env"]["name"] = "../<b>x</b>"
    folder.config_file.write_text(yaml.safe_dump(config))
    adaptrl("show", str(folder.path))
    page = Path("runs/show", folder.path.name, "seed_0000/index.html").read_text()
    assert "../&lt;b&gt;x" in page and "<b>" not in page


@pytest.mark.usefixtures("unsaved_pictures")
def test_an_env_is_shown_with_its_overrides_and_without_a_run():
    adaptrl("show", "env=maze4", "env.obstacles=[]", "--out", "page")
    # Each axis needs 9.5 steps on average, and the starts leave out the goal's 1/400.
    assert f"{19 / (1 - 1 / 400):.2f} steps" in Path("page/index.html").read_text()
    assert not Path("runs").exists()


def test_value_iteration_finds_the_return_of_a_corridor_and_calls_it_an_estimate(own_files):
    job = compose({"env": "corridor"}, Catalogue("own"))
    found = optimal.optimal_values(job.env, job.code["env"], np.array([[0.0], [7.0]]), cap=100)
    np.testing.assert_allclose(found.values, [-2 * 10, -2 * 3])
    assert "estimate" in found.quantity


def test_exact_steps_in_a_cube_are_those_of_walking_to_its_corner():
    env = job_of(**{"env": "continuous_world", "env.dims": 3}).env
    paths = trajectories(env, lambda state: 2 * int(np.argmin(state)) + 1, cap=100)
    starts = np.array([path.states[0] for path in paths])
    assert env.optimal_steps(starts).tolist() == [len(path.states) - 1 for path in paths]


def test_an_env_too_large_for_a_grid_says_so_and_is_still_drawn(monkeypatch):
    monkeypatch.setattr(optimal, "MAX_WEIGHTS", 1000)
    exhibits = list(gallery.env_page(job_of(env="acrobot"), None))
    assert "too many states for a grid" in repr(exhibits)
    assert pictures(exhibits).keys() == {"paths"}


@pytest.mark.parametrize(
    ("words", "way_out"),
    [
        ("env=maze9", "did you mean"),
        ("env=maze1 agent=cmac", "name its run folder"),
        ("env=maze1 --seed 1", "--seed has no part"),
        ("env=maze1,maze2", "one value"),
        ("nowhere", "not a run folder"),
        ("one two", "leave out two"),
    ],
)
def test_bad_arguments_name_the_way_out(words, way_out):
    with pytest.raises(UserError, match=re.escape(way_out)):
        adaptrl("show", *words.split())


WALLED = """
from typing import NamedTuple
from adaptrl.extend import Box, EnvSettings, Scene, Space, compiled

@compiled
class Yard(NamedTuple):
    def reset(self, rng):
        return (0.0, 0.0)

    def step(self, state, action, rng):
        x, y = min(state[0] + (action == 0), 10.0), min(state[1] + (action == 1), 10.0)
        return state if 3.7 < x < 6.3 and 1.7 < y < 8.3 else (x, y), -1.0, x == y == 10

class Settings(EnvSettings):
    metric = "steps"

    def space(self):
        return Space((0.0, 0.0), (10.0, 10.0), actions=2)

    def build(self):
        return Yard()

    def scenery(self):
        return Scene(["east", "north"], ["right", "up"], [Box("wall", (3.7, 1.7), (6.3, 8.3))])
"""


@pytest.mark.parametrize("says_how_it_looks", [True, False])
def test_walls_of_a_users_env_stay_off_the_colour_scale(own_files, says_how_it_looks):
    Path("own/env/yard.py").write_text(
        WALLED.replace("scenery", "scenery" + "_" * (not says_how_it_looks))
    )
    Path("own/env/yard.yaml").write_text("code: yard.py")
    drawn = pictures(gallery.env_page(compose({"env": "yard"}, Catalogue("own")), None))
    (image,) = drawn["values"].figure.axes[0].images
    assert 17 < image.get_clim()[1] < 21
    assert image.get_array().mask[8, 7]


def test_a_users_env_is_exported_and_rendered_with_its_scenery(own_files):
    Path("own/env/yard.py").write_text(WALLED)
    Path("own/env/yard.yaml").write_text("code: yard.py")
    env = gymnasium.make(
        "adaptrl/Custom-v0", name="yard", config_dir="own", render_mode="rgb_array"
    )
    env.reset()
    assert env.step(1)[0].tolist() == [0, 1]
    assert env.render()[200, [100, 200]].tolist() == [[255] * 3, [0] * 3]
    Path("own/env/yard.py").write_text(WALLED.replace(', "up"', ""))
    with pytest.raises(UserError, match="must name its 2 axes and 2 actions"):
        adaptrl("show", "env=yard", own_files)


def test_the_goal_of_a_one_dimensional_env_stays_off_the_colour_scale():
    scene = Scene(["x"], ["left", "right"], [Box("goal", (0.75,), (1.0,))])
    view = View(Space((0.0,), (1.0,), actions=2), scene, axes=(0,), point=(0.5,))
    assert view.in_play(None, view.grid(4)).tolist() == [[True, True, True, False]] * 4


def test_rooms_that_no_episode_enters_stay_off_the_colour_scale():
    env = job_of(**{"env": "gridworld", "env.goal": [0.5, 0, 0.6, 1], "env.start": [0.1, 0.1]}).env
    view = view_of(env.space(), env)
    learner = SimpleNamespace(
        q_values=lambda states: np.repeat(states[..., :1], 4, -1),
        best_values=lambda states: states[..., 0],
    )
    picture = values.values_picture(learner, view, env)
    assert picture.figure.axes[0].images[0].get_clim()[1] < 0.5
