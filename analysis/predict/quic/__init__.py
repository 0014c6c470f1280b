"""A QUIC handshake on other links: docs/method/prediction.md.

a run's table -> `QuicScript` -> `Client` and `Server` exchange datagrams -> `replay` reads them
"""
