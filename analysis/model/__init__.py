"""Axes, cells, links, algorithms and the manifest. Nothing here reads a run."""
