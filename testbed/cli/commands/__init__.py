"""Each command's flags and help.

A command imports its own code when it runs, so that `--help` and bad input answer at once.
"""
