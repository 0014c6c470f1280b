"""A run's figures for a capture made elsewhere. docs/guides/inspect.md gives the rules in words."""

from pqtls.analysis.inspect.inspect import COLUMNS, inspect, to_csv

__all__ = ["COLUMNS", "inspect", "to_csv"]
