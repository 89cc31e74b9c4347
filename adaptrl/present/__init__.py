"""Pages, plots, tables and pictures."""
