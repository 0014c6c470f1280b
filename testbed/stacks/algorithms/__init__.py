"""Algorithms that the table lacks: those that a module declares, and the user's own sources."""
