"""Stable-Baselines3's agents. `make test-torch` runs those that need the library."""

import importlib.util
from pathlib import Path

import gymnasium
import pytest
from algorithms import RANDOM, SETTINGS, train, write
from support import BASELINES, adaptrl, job, only_run

import adaptrl as api
from adaptrl.core.errors import UserError
from adaptrl.runs.arrays import array_names
from adaptrl.runs.episodes import read_header

pytestmark = pytest.mark.usefixtures("uncompiled_here")

QUICK = "protocol.test_every_steps=150 protocol.tests=1 protocol.max_test_steps=20"
NOTING = """
import gymnasium

class Noting(gymnasium.Wrapper):
    def reset(self, *, seed=None, options=None):
        with open("seeds.txt", "a") as file:
            print(seed, file=file)
        return self.env.reset(seed=seed)
"""


class FromStarts(gymnasium.Wrapper):
    def __init__(self, env, seeds):
        super().__init__(env)
        self.seeds = iter(seeds)

    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=next(self.seeds, 0))


@pytest.fixture(autouse=True)
def users_files(uncompiled_here):
    write("random", RANDOM + SETTINGS)


@pytest.mark.parametrize("name", BASELINES)
def test_without_the_extra_the_error_says_what_to_install(name, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda m, *more: None if m[:6] == "stable" else find(m, *more)
    )
    with pytest.raises(UserError, match=r"pip install '.\[sb3\]'"):
        job(f"agent={name}")


def starts(env, seed, episodes):
    """The seeds with which any agent's learning episodes are reset."""
    Path("noting.py").write_text(NOTING)
    line = f"env={env} agent=random env.wrappers=[noting.Noting] first_seed={seed} out=noted"
    train(f"{line} protocol.episodes={episodes} protocol.max_steps=1 protocol.tests=0")
    # The short episodes by which the env is checked have small seeds.
    return [n for n in map(int, Path("seeds.txt").read_text().split()) if n > 9][:episodes]


@pytest.mark.torch
@pytest.mark.parametrize(
    ("name", "env", "steps", "kwargs", "more"),
    [
        ("PPO", "CartPole-v1", 4096, {}, ""),
        (
            "PPO",
            "Pendulum-v1",
            600,
            {"n_steps": 200, "batch_size": 50},
            "env.wrappers=[noting.Noting]",
        ),
        ("DQN", "CartPole-v1", 600, {"target_update_interval": 50}, ""),
        ("SAC", "Pendulum-v1", 220, {"batch_size": 8}, ""),
    ],
)
def test_it_learns_the_weights_of_the_library_run_directly(name, env, steps, kwargs, more):
    import stable_baselines3
    import torch

    seeds = starts(env, 3, episodes=400)
    words = " ".join(f"agent.kwargs.{key}={value}" for key, value in kwargs.items())
    line = f"env={env} agent=sb3_{name.lower()} first_seed=3 protocol.total_steps={steps}"
    train(f"{line} {QUICK} {words} {more}")
    ours = api.load_agent(only_run("runs"), 3, trust_code=bool(more)).unwrapped.model.policy
    torch.set_num_threads(1)
    model = getattr(stable_baselines3, name)
    direct = model("MlpPolicy", FromStarts(gymnasium.make(env), seeds), seed=3, **kwargs)
    before = {key: weights.clone() for key, weights in direct.policy.state_dict().items()}
    after = direct.learn(steps).policy.state_dict()
    assert not all(torch.equal(before[key], after[key]) for key in after)
    assert all(torch.equal(ours.state_dict()[key], after[key]) for key in after)


@pytest.mark.torch
@pytest.mark.usefixtures("unsaved_pictures")
def test_a_sweep_is_paired_reused_and_evaluated_without_any_pickle(capsys):
    line = (
        f"-m env=CartPole-v1 agent=grid_q,sb3_dqn,sb3_sac protocol.total_steps=150 {QUICK} seeds=2"
    )
    adaptrl(line, status=1)
    assert "use sb3_ppo or sb3_dqn" in capsys.readouterr().err.splitlines()[0]
    adaptrl(line, status=1)
    assert capsys.readouterr().out.count("2 reused") == 2
    (run,) = Path("runs/gymnasium/sb3_dqn").iterdir()
    assert not any("pickle" in name for name in array_names(run / "agents/seed_0000.npz"))
    assert "stable-baselines3" in read_header(run / "episodes/seed_0000.parquet")["libraries"]
    assert len(api.evaluate(run, episodes=2, seeds=[0])) == 2
    adaptrl("report runs --baseline grid_q")
    assert "paired t-tests" in capsys.readouterr().out


@pytest.mark.torch
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (
            "agent=sb3_dqn env=Pendulum-v1",
            "cannot choose among Box actions; use sb3_ppo or sb3_sac",
        ),
        ("agent=sb3_sac env=maze1", "cannot choose among Discrete"),
        ("agent=sb3_ppo env=Blackjack-v1", "FlattenObservation"),
        ("agent=sb3_ppo env=tasks:Chat-v0", "cannot choose among Tuple"),
        ("agent=sb3_ppo agent.kwargs.learning_rat=1", "did you mean agent.kwargs.learning_rate"),
        ("agent=sb3_dqn agent.kwargs.buffer_size=2.5", "buffer_size=2.5 is not a whole number"),
        ("agent=sb3_ppo agent.kwargs.seed=1", "not an argument that PPO takes here"),
        ("agent=sb3_ppo agent.kwargs.policy_kwargs.activation_fn=relu6x", "did you mean ReLU6"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_runs(words, message):
    with pytest.raises(UserError, match=message):
        job(words)


@pytest.mark.torch
def test_images_get_a_convolutional_network_and_arguments_reach_it():
    words = "agent.kwargs.policy_kwargs={net_arch:[7],activation_fn:ELU} agent.kwargs.n_steps=64"
    train(f"env=tasks:Picture-v0 agent=sb3_ppo protocol.total_steps=64 {QUICK} {words}")
    network = str(api.load_agent(only_run("runs"), trust_code=True).unwrapped.model.policy)
    assert all(part in network for part in ("Conv2d", "out_features=7", "ELU"))


@pytest.mark.torch
def test_dqn_explores_for_its_share_of_a_run_of_episodes():
    words = "agent.kwargs.exploration_final_eps=0.0 agent.kwargs.learning_starts=0"
    words += " agent.kwargs.learning_rate=0.0 env.kwargs.is_slippery=false protocol.tests=0"
    table = train(f"env=FrozenLake-v1 agent=sb3_dqn protocol.episodes=30 {words}")
    assert table.steps[4:].nunique() == 1 < table.steps.nunique()


@pytest.mark.torch
def test_divergence_is_a_result():
    words = "agent.kwargs.learning_rate=1e30 agent.kwargs.n_steps=64"
    with pytest.raises(UserError, match=r"learning diverged.*agent.kwargs.learning_rate"):
        train(f"env=Pendulum-v1 agent=sb3_ppo protocol.total_steps=300 {QUICK} {words}")


@pytest.mark.torch
@pytest.mark.parametrize("name", BASELINES)
def test_each_end_of_its_search_space_makes_a_model(name):
    from adaptrl.config.command import parse
    from adaptrl.tuning.request import requests

    env = "Pendulum-v1" if name == "sb3_sac" else "CartPole-v1"
    (request,) = requests(parse([f"env={env}", f"agent={name}"]), None)
    for end in 0, 1:
        space = request.spaces[name].items()
        setting = {key: among[-end if isinstance(among, list) else end] for key, among in space}
        (trial,) = request.jobs(name, setting)
        model = trial.agent.build(gymnasium.make(env), 0).model
        assert model.learning_rate == setting["kwargs.learning_rate"]
