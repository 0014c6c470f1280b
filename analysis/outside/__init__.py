"""What a capture says of a server that is not the lab's. docs/own-server.md has the rules."""
