import random

import numpy as np
import pytest
from oracles import PlainXcsf
from support import agent, job, play, q_values, table

from adaptrl.agents.xcsf.population import new_classifiers
from adaptrl.core.rng import stream

HERE = (0.5, 0.5)
FULL_SQUARE = {"lower": (0, 0), "upper": (1, 1)}


class Scripted:
    """Stands in for the random stream."""

    def __init__(self, *numbers):
        self.numbers = list(numbers)

    def random(self):
        return self.numbers.pop(0)

    def below(self, count):
        return int(self.random() * count)

    def uniform(self, low, high):
        return low + (high - low) * self.random()


def with_classifiers(line, *descriptions):
    learner = agent(f"env=gridworld {line}")
    for description in descriptions:
        classifier = new_classifiers(1, 2)[0]
        for key, value in (FULL_SQUARE | {"fitness": 0.5, "set_size": 1} | description).items():
            classifier[key] = value
        slot = learner.population.insert(classifier)
        learner.population.add_copies(slot, description.get("numerosity", 1) - 1)
        learner.predictor.create(slot, classifier, HERE)
    return learner


def live(learner):
    return learner.population.classifiers[: learner.population.size()]


def test_one_update_worked_out_by_hand():
    learner = with_classifiers(
        "agent=xcsf_c",
        {"experience": 1, "error": 0.02, "fitness": 0.6, "numerosity": 3, "set_size": 2},
        {"experience": 20, "error": 0.1, "fitness": 0.2, "set_size": 9},
    )
    learner.predictor.update(0, HERE, -4.8)  # the first now predicts -0.96, the second 0
    assert q_values(learner, HERE, 4)[0] == pytest.approx(-0.96 * 0.6 / 0.8)

    learner.update(np.array([0, 1]), HERE, -1.0)
    # The first learns at 1/2, being inexperienced, and the second at β = 0.2.
    assert live(learner)["error"] == pytest.approx([0.02 + (0.04 - 0.02) / 2, 0.1 + 0.2 * 0.9])
    assert live(learner)["set_size"] == pytest.approx([3, 8])
    assert [learner.predictor.predict(n, HERE) for n in (0, 1)] == pytest.approx([-0.968, -0.2])
    kappa = 0.1 * (0.28 / 0.05) ** -5
    expected = [0.6 + 0.2 * (3 / (3 + kappa) - 0.6), 0.2 + 0.2 * (kappa / (3 + kappa) - 0.2)]
    assert live(learner)["fitness"] == pytest.approx(expected, rel=1e-12)


def test_one_linear_update_worked_out_by_hand():
    learner = with_classifiers("agent=xcsf_linear", {})
    learner.predictor.update(0, (0.6, 0.8), 10.0)  # |x|² = 1 + 0.36 + 0.64
    assert learner.predictor.weights[0] == pytest.approx([1.0, 0.6, 0.8])


def test_deletion_votes_worked_out_by_hand():
    population = with_classifiers(
        "agent=xcsf_c",
        {"fitness": 0.98, "numerosity": 2, "set_size": 10, "experience": 99},
        {"fitness": 0.01, "set_size": 4, "experience": 51},  # mean fitness 0.25: 25 times the vote
        {"fitness": 0.01, "set_size": 4, "experience": 50},  # too young to be judged
    ).population
    assert population.deletion.count_votes(3, 4) == pytest.approx(124)
    assert population.deletion.votes[:3] == pytest.approx([20, 100, 4])
    voters = population.classifiers[:3]
    spins = [
        population.deletion.choose(voters, 4, Scripted(vote / 124)) for vote in (19, 21, 119, 121)
    ]
    assert spins == [0, 1, 1, 2]


def test_one_ga_step_worked_out_by_hand():
    learner = with_classifiers(
        "agent=xcsf_c",
        {"lower": (0.1, 0.2), "upper": (0.6, 0.7), "fitness": 0.8, "numerosity": 2, "error": 1},
        {"lower": (0.3, 0.4), "upper": (0.8, 0.9), "fitness": 0.2, "error": 3},
    )
    rng = Scripted(
        *(0.7, 0.9),  # the roulette picks the first, then the second
        *(0.0, 0.2, 0.6),  # cross between points 1 and 3: the upper x and the lower y
        *(0.0, 0.9, 1, 1, 1, 1),  # the first child's lower x moves by +0.2
        *(1, 1, 1, 1, 0.0, 0.5),  # the second child's action moves on by 2
    )
    learner.discovery.run(learner.population, learner.predictor, np.array([0, 1]), 77, HERE, rng)
    children = live(learner)[2:]
    assert children["lower"] == pytest.approx(np.array([[0.3, 0.4], [0.3, 0.2]]))
    assert children["upper"] == pytest.approx(np.array([[0.8, 0.7], [0.6, 0.9]]))
    assert children["action"].tolist() == [0, 2]
    assert children["fitness"] == pytest.approx([0.1 * (0.4 + 0.2) / 2] * 2)
    assert children["error"].tolist() == [2, 2]
    assert live(learner)["timestamp"].tolist() == [77] * 4
    assert not rng.numbers


@pytest.mark.parametrize("ga", ["butz_wilson", "xcslib"])
def test_it_agrees_with_a_slow_plain_xcsf(ga):
    made = job(
        "env=gridworld agent=xcsf_rtc agent.population_size=150 agent.ga_every=4 "
        "agent.mutation_rate=0.15 agent.subsumption_experience=4 agent.deletion_experience=4 "
        f"agent.error_threshold=0.7 agent.deletion_fraction=0.5 agent.ga={ga}"
    )
    rng, draw = stream(5), random.Random(5)
    fast, plain = made.agent.build(made.space, rng), PlainXcsf(made.agent, stream(5))
    state = (0.513, 0.477)  # off all tile edges, where the two would round differently
    fast.start(state, True, rng)
    plain.perceive(state)
    for step in range(900):
        assert fast.predictions == pytest.approx(plain.predictions, abs=1e-9)
        fast = fast.grown() if fast.is_full() else fast
        learning, terminal = step % 100 < 85, step % 37 == 0
        action = fast.act(state, learning, stream(step))
        plain.take(action)
        reward = draw.uniform(-2, 0)
        next_state = tuple(min(max(x + draw.uniform(-0.1, 0.1), 0.001), 0.999) for x in state)
        fast.learn(state, action, reward, next_state, terminal, learning, rng)
        plain.learn(state, reward, next_state, terminal, learning)
        state = next_state
        if terminal:
            fast.start(state, True, rng)
            plain.perceive(state)
    for field in "numerosity", "action", "experience", "error", "fitness", "set_size":
        assert live(fast)[field] == pytest.approx([getattr(cl, field) for cl in plain.population])
    assert live(fast)["lower"].tolist() == [cl.bounds[0::2] for cl in plain.population]
    assert min(plain.events[kind] for kind in ("subsumed", "duplicate", "unfit", "removed")) > 10


@pytest.mark.parametrize("size", [8, 60, 700])
def test_the_population_stays_sound_under_heavy_mutation(size):
    trainer = play(
        f"env=maze3 agent=xcsf_rtc agent.population_size={size} agent.ga_every=2 "
        "agent.mutation_rate=0.5 agent.mutation_range=1 protocol.episodes=30",
        compiled=True,
    )
    classifiers, rows = live(trainer.learner.agent), table(trainer)
    assert rows.microclassifiers.max() == size
    assert classifiers["numerosity"].sum() == rows.microclassifiers.iloc[-1]
    assert (classifiers["numerosity"] >= 1).all()
    lower, upper = classifiers["lower"], classifiers["upper"]
    assert ((lower >= 0) & (lower < upper) & (upper <= 1)).all()
    genes = trainer.learner.agent.predictor.genes[classifiers["gene"]]
    assert (np.sqrt(genes["tilings"]) * genes["resolution"] <= 0.4 + 1e-9).all()
    population = trainer.learner.agent.population
    for state in [(0.0, 0.0), (1.0, 1.0), *map(tuple, lower[:20]), *map(tuple, upper[:20])]:
        population.match(state)
        found = [slot for a in range(4) for slot in population.members[a, : population.sizes[a]]]
        expected = np.flatnonzero(((lower <= state) & (state <= upper)).all(axis=1))
        assert sorted(found) == expected.tolist()


@pytest.mark.parametrize(
    ("name", "tilings", "resolutions"),
    [
        ("xcsf_c", {16}, {0.05}),
        ("xcsf_tc", {1, 4, 16, 64}, {0.05}),
        ("xcsf_rc", {16}, {0.0125, 0.025, 0.05, 0.1}),
        ("xcsf_rtc", {1, 4, 16, 64, 256}, {0.0125, 0.025, 0.05, 0.1}),
    ],
)
def test_each_variant_evolves_what_its_name_says(name, tilings, resolutions):
    predictor, rng = agent(f"agent={name}").predictor, stream(0)
    genes = predictor.genes[[predictor.draw_gene(rng) for _ in range(300)]]
    assert (set(genes["tilings"]), set(genes["resolution"])) == (tilings, resolutions)


def test_covering_stays_within_the_room_kept_for_it():
    learner = agent(
        "env=continuous_world env.dims=1 agent=xcsf_c agent.population_size=4 "
        "agent.cover_range=1e-6 agent.tilings=1 agent.resolution=1"
    )
    rng, covers = stream(0), []
    for _ in range(600):
        before = learner.predictor.used[0]  # each table is one weight
        learner.perceive((rng.random(),), rng)
        covers.append(learner.predictor.used[0] - before)
        assert learner.population.sizes[:2].all()
    assert max(covers) == 4  # twice the actions


def test_frozen_use_asks_the_nearest_classifier_and_covers_nothing():
    learner = with_classifiers(
        "agent=xcsf_c agent.tilings=1",
        {"lower": (0, 0), "upper": (0.22, 0.22)},
        {"lower": (0.82, 0.82), "upper": (1, 1)},
    )
    learner.predictor.update(0, (0.21, 0.21), -5.0)
    learner.predictor.update(1, (0.83, 0.83), -10.0)
    assert q_values(learner, (0.4, 0.4), 4) == pytest.approx([-1, 0, 0, 0])
    assert q_values(learner, (0.7, 0.7), 4) == pytest.approx([-2, 0, 0, 0])
    assert learner.population.size() == 2


def test_inherited_weights_predict_as_the_parent_does():
    learner = with_classifiers("agent=xcsf_c", {}, {"lower": (0.3, 0.4), "upper": (0.7, 0.9)})
    learner.predictor.update(0, HERE, -5.0)
    learner.predictor.inherit(1, 0, HERE)
    # One cell off in x shares 3/4 of the tiles.
    assert learner.predictor.predict(1, (0.57, 0.52)) == pytest.approx(-0.75)


def test_the_headline_agent_learns_maze3():
    rows = table(play("env=maze3 agent=xcsf_rtc", compiled=True))
    assert rows[rows.is_test].steps.tail(100).mean() < 40  # the optimum is 28.2
