"""Runs `pqtls bench`: plans its jobs, and hands them to a target one at a time."""
