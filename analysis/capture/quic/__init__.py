"""QUIC: from datagrams to a trace. docs/method/quic.md gives the rules in words."""
