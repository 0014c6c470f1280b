"""A run's figures for a capture made elsewhere. docs/inspect.md gives the rules in words."""

from pqtls.analysis.inspection.findings import COLUMNS, Finding
from pqtls.analysis.inspection.inspect import Inspection, inspect, to_csv

__all__ = ["COLUMNS", "Finding", "Inspection", "inspect", "to_csv"]
