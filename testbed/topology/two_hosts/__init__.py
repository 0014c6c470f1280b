"""Runs between two hosts: the hosts file, the connections, and the lab on the hosts' own stacks."""
