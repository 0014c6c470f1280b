"""Where the two ends run: on one machine, on two hosts, or against the user's own server."""
