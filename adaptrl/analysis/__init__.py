"""Measures, statistics, plots and reports, all from stored files."""
