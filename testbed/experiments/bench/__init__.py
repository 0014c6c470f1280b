"""Runs `pqtls bench`: plans its jobs, and hands them to a host one at a time."""
