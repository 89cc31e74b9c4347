"""A neural gas."""

from adaptrl.drawing.neurons import pictures, table

__all__ = ["pictures", "table"]
