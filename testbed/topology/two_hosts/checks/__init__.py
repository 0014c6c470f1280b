"""Checks whether hosts are fit for a run, for `pqtls doctor` and `pqtls deploy`."""
