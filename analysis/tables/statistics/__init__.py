"""Percentiles, intervals and paired ratios."""
