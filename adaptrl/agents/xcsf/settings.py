"""The settings that every XCSF has, and how its parts are put together."""

from typing import Annotated, Any, ClassVar, Literal, cast

from adaptrl.agents.thresholds import new_threshold
from adaptrl.agents.xcsf.agent import Xcsf
from adaptrl.agents.xcsf.deletion import Vote, new_deletion
from adaptrl.agents.xcsf.discovery import Discovery, Mutation, Selection, UniformMutation
from adaptrl.agents.xcsf.population import new_classifiers, new_population
from adaptrl.agents.xcsf.prediction import Predictor, Predictors, Rows
from adaptrl.agents.xcsf.tile_evolution import TileEvolution
from adaptrl.core.agent import AgentSettings
from adaptrl.core.arrays import zeros
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.rng import Rng
from adaptrl.core.schema import Fraction, Positive, Probability, Range, Whole

ERROR_SHARE = 0.05  # of the smallest reward, if `error_threshold` is null


class XcsfSettings(AgentSettings):
    """The settings of every XCSF. Override a method to replace the part that it returns.

    conf/agent/_xcsf.yaml explains each setting, and docs/hooks.md has examples.
    """

    population_size: Annotated[int, Range(2, 10_000_000)]
    learning_rate: Fraction
    prediction_rate: Fraction
    discount: Probability
    exploration: Probability
    error_threshold: Positive | None
    accuracy_falloff: Fraction
    accuracy_power: Annotated[int, Range(0, 100)]
    cover_range: Annotated[float, Range(1e-6, 1)]
    ga_every: Whole
    crossover_rate: Probability
    mutation_rate: Probability
    mutation_range: Probability
    inherit_weights: bool
    subsumption: bool
    subsumption_experience: Whole
    deletion_experience: Whole
    deletion_fraction: Probability
    ga: Literal["butz_wilson", "xcslib"] = "butz_wilson"

    columns: ClassVar[dict[str, type]] = {"classifiers": int, "microclassifiers": int}
    mixes_categories: ClassVar[bool] = True
    on_divergence: ClassVar[str] = "lower agent.prediction_rate or agent.discount"

    def predictor(self, space: Space) -> Predictor | Predictors:
        """The part that computes the classifiers' predictions."""
        raise NotImplementedError(f"{type(self).__name__} needs a method predictor()")

    def mutation(self) -> Mutation:
        """The part that mutates an offspring's condition.

        Its `mutate(lower, upper, rng)` changes the bounds in place; they are clipped and ordered
        afterwards. By default each bound moves by up to `mutation_range`, with `mutation_rate`.
        """
        return UniformMutation(self.mutation_rate, self.mutation_range)

    def parent_selection(self) -> Selection | None:
        """The part that selects the GA's parents, or None for a roulette over fitness.

        Its `select(classifiers, action_set, rng)` returns one of the numbers in `action_set`.
        """
        return None

    def deletion_vote(self) -> Vote | None:
        """The part that weighs classifiers for deletion, or None for Butz and Wilson's vote.

        Its `vote(classifier, mean_fitness)` returns a classifier's weight in the roulette, for all
        its copies together.
        """
        return None

    def tile_evolution(self, space: Space) -> TileEvolution | None:
        """The part that evolves the tilings t and the resolution r, or None for the paper's way.

        Its `draw(time, rng)` is called for a classifier that covering creates, and
        `mutate(tilings, resolution, time, rng)` for an offspring in the GA. `time` counts learning
        steps. Both return t and r, and the agent takes the nearest pair that its settings allow.
        Only XCSF with tile coding takes this part.
        """
        return None

    def predictors(self, space: Space) -> Predictors:
        """The store for all classifiers' prediction functions."""
        predictor: Any = self.predictor(space)
        if hasattr(predictor, "with_room"):  # it is a store already, as that of tile coding is
            return cast(Predictors, predictor)
        return Rows(zeros((0, predictor.size())), predictor)

    def check(self, space: Space) -> None:
        if self.population_size < 2 * space.actions:
            raise UserError(
                f"agent.population_size={self.population_size} is too small to cover "
                f"{space.actions} actions; use at least {2 * space.actions}"
            )

    def build(self, space: Space, rng: Rng) -> Xcsf:
        deletion = new_deletion(
            self.deletion_experience, self.deletion_fraction, self.deletion_vote()
        )
        discovery = Discovery(
            offspring=new_classifiers(2, space.dims),
            selection=self.parent_selection(),
            mutation=self.mutation(),
            tiles=self.tile_evolution(space),
            actions=space.actions,
            ga_every=self.ga_every,
            crossover_rate=self.crossover_rate,
            mutation_rate=self.mutation_rate,
            subsumption=self.subsumption,
            subsumption_experience=self.subsumption_experience,
            error_threshold=new_threshold(self.error_threshold, ERROR_SHARE),
            inherit_weights=self.inherit_weights,
            as_xcslib=self.ga == "xcslib",
        )
        return Xcsf(
            population=new_population(space.dims, space.actions, self.population_size, deletion),
            predictor=self.predictors(space),
            discovery=discovery,
            predictions=zeros(space.actions),
            time=zeros(1, int),
            learning_rate=self.learning_rate,
            discount=self.discount,
            exploration=self.exploration,
            accuracy_falloff=self.accuracy_falloff,
            accuracy_power=self.accuracy_power,
            cover_range=self.cover_range,
        ).with_capacity(spare=True)
