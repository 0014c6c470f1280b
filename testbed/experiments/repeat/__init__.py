"""Repeating a study from its folder or archive. docs/guides/repeat.md has the rules."""
