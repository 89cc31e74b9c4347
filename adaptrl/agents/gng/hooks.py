"""The methods that GNG-Q and GNG-Q+ have in common."""

from typing import Any

from adaptrl.agents.base import Hooks, T, with_hooks
from adaptrl.jit import Array, State, compiled
from adaptrl.rng import Rng


class NetworkHooks(Hooks):
    """For agents with a field `network`."""

    def start(self: Any, state: State, learning: bool, rng: Rng) -> None:
        self.network.begin(state)

    def measure(self: Any, sizes: Array) -> None:
        sizes[0] = self.network.size()

    def is_full(self: Any) -> bool:
        return bool(self.network.is_full())

    def grown(self: Any) -> Any:
        return self._replace(network=self.network.grown())


def compiled_gng(cls: type[T]) -> type[T]:
    return compiled(with_hooks(cls, NetworkHooks))
