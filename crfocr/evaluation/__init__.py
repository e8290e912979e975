"""Counting errors; tables, plots and the report."""
