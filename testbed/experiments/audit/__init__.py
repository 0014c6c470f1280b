"""Whether a server is ready for post-quantum clients: docs/guides/audit.md.

`plan` makes the connections, and `checklist` judges their replies. `quic` does both for QUIC.
"""
