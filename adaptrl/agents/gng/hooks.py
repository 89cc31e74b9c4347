"""The methods that GNG-Q and GNG-Q+ have in common."""

from typing import Any

from adaptrl.core.agent import Hooks, T, with_hooks
from adaptrl.core.arrays import Array, State
from adaptrl.core.jit import compiled
from adaptrl.core.rng import Rng


class NetworkHooks(Hooks):
    """Default methods for an agent that keeps its neural gas in a field `network`."""

    def start(self: Any, state: State, learning: bool, rng: Rng) -> None:
        self.network.begin(state)

    def measure(self: Any, sizes: Array) -> None:
        sizes[0] = self.network.size()

    def is_full(self: Any) -> bool:
        return bool(self.network.is_full())

    def with_capacity(self: Any, spare: bool) -> Any:
        return self._replace(network=self.network.grown()) if spare else self


def compiled_gng(cls: type[T]) -> type[T]:
    """Like `compiled_agent`, with the defaults of `NetworkHooks`."""
    return compiled(with_hooks(cls, NetworkHooks))
