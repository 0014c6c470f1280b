"""A run as one zip file. docs/guides/archive.md describes it."""
