"""What a capture says of a server that is not the lab's. See docs/guides/own-server.md."""
