"""Scenario files and hosts files."""
