"""Knows the hosts: their sensors around each block, and whether they are fit for a run."""
