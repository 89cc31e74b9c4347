"""A twin of Gymnasium's MountainCar-v0: our `mountain_car`, scored by its return."""

from typing import ClassVar

from adaptrl.core.arrays import State
from adaptrl.core.env import Space
from adaptrl.core.scene import Scene, Shape
from adaptrl.envs import mountain_car
from adaptrl.envs._twin import Twin

REVISION = 1

CAR = mountain_car.Settings(starts="gymnasium")


class Settings(Twin):
    """The settings of `env=mountain_car_v0`."""

    original: ClassVar[str] = "MountainCar-v0"
    time_limit: ClassVar[int] = 200

    def space(self) -> Space:
        return CAR.space()

    def build(self) -> mountain_car.MountainCar:
        return CAR.build()

    def scenery(self) -> Scene:
        return CAR.scenery()

    def side_view(self, state: State) -> list[Shape]:
        return CAR.side_view(state)
