"""A population of classifiers."""

from adaptrl.drawing.classifiers import pictures, table

__all__ = ["pictures", "table"]
