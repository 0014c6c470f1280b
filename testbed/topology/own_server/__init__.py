"""Measures against a server of the user's own, in place of the lab's nginx."""
