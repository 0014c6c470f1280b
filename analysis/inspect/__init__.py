"""A run's figures for a capture made elsewhere. docs/guides/inspect.md gives the rules in words."""

from pqtls.analysis.inspect.findings import COLUMNS, Finding
from pqtls.analysis.inspect.inspect import Inspection, inspect, to_csv

__all__ = ["COLUMNS", "Finding", "Inspection", "inspect", "to_csv"]
