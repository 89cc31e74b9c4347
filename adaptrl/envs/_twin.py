"""What the compiled twins of Gymnasium's classic control tasks share."""

from typing import ClassVar

from adaptrl.core.env import EnvSettings


class Twin(EnvSettings):
    """An env whose states are the observations of a Gymnasium env, its original.

    Its space is the one that we give the original, so that an agent of either can play the other.
    """

    original: ClassVar[str]  # its Gymnasium id
    time_limit: ClassVar[int]
    deterministic: ClassVar[bool] = True

    def step_limit(self) -> int:
        return self.time_limit

    def aliases(self) -> tuple[str, ...]:
        """A twin takes the defaults of its original."""
        return self.original, "gymnasium"
