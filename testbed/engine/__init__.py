"""Docker, its containers, and the commands that run in them."""
