"""Two test hosts on this machine, each with its own sshd and its own Docker engine."""
