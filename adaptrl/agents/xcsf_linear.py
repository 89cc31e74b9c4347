"""Wilson's XCSF with linear prediction, which Lanzi and Loiacono extend."""

from adaptrl.agents.xcsf.prediction import LinearPredictor, Predictor
from adaptrl.agents.xcsf.settings import XcsfSettings
from adaptrl.core.arrays import zeros
from adaptrl.core.env import Space
from adaptrl.core.schema import Positive

REVISION = 1


class Settings(XcsfSettings):
    constant_input: Positive

    def predictor(self, space: Space) -> Predictor:
        return LinearPredictor(
            zeros((0, 1 + space.dims)), self.constant_input, self.prediction_rate
        )
