"""The public names for comparing two cells of one run, round by round."""

from pqtls.analysis.tables.statistics.paired import paired_difference, paired_ratio, series_of

__all__ = ["paired_difference", "paired_ratio", "series_of"]
