"""Wilson's XCSF, which Lanzi and Loiacono extend: each classifier predicts by a polynomial."""

from typing import Literal

from adaptrl.agents.xcsf.polynomials import Nlms, Rls, polynomial
from adaptrl.agents.xcsf.prediction import Predictor
from adaptrl.agents.xcsf.settings import XcsfSettings
from adaptrl.core.arrays import Array, zeros
from adaptrl.core.env import Space
from adaptrl.core.errors import UserError
from adaptrl.core.schema import NonNegative, Positive

REVISION = 1

DEGREES = {"constant": 0, "linear": 1, "quadratic": 2}


class Settings(XcsfSettings):
    """The settings of XCSF with constant, linear or quadratic prediction.

    Derive from it to replace one part of the agent, by overriding `predictor`, `mutation`,
    `parent_selection` or `deletion_vote`. conf/agent/xcsf_linear.yaml and _xcsf.yaml explain each
    setting, and docs/hooks.md has examples.
    """

    constant_input: Positive
    prediction: Literal["constant", "linear", "quadratic"] = "linear"
    update: Literal["nlms", "rls"] = "nlms"
    rls_variance: Positive = 1000.0
    rls_drift: NonNegative = 0.1

    def idle_settings(self, space: Space) -> dict[str, str]:
        unused = ["prediction_rate"] if self.update == "rls" else ["rls_variance", "rls_drift"]
        return dict.fromkeys(unused, f"agent.update={self.update} does not use it")

    def check(self, space: Space) -> None:
        super().check(space)
        if self.tile_evolution(space) is not None:
            raise UserError("linear XCSF has no tiles to evolve; derive from XcsfTileSettings")

    def memory(self, space: Space) -> tuple[float, str]:
        # Room grows by doubling, and the old rows are there until they are copied.
        rows = 3 * self.population_size
        return 8.0 * rows * self.predictor(space).size(), "lower agent.population_size"

    def predictor(self, space: Space) -> Predictor:
        """The part that computes a classifier's prediction: by default, a polynomial.

        Each classifier keeps what it learns in a row of `size()` numbers. `start(row)` prepares a
        new row, `predict(row, state)` returns the prediction, and `update(row, state, error)`
        learns from the target minus that prediction.
        """
        terms = polynomial(DEGREES[self.prediction], space.dims, self.constant_input)
        if self.update == "nlms":
            return Nlms(terms, self.prediction_rate)
        return Rls(terms, zeros(len(terms.x)), self.rls_variance, self.rls_drift)

    def upgraded_arrays(self, arrays: dict[str, Array]) -> dict[str, Array]:
        terms = {
            path.replace("weights", "function.polynomial.x"): zeros(arrays[path].shape[-1])
            for path in arrays
            if path.endswith("predictor.weights")
        }
        return terms | arrays
