"""The critical path of a handshake over QUIC, whose server is bound by the amplification limit."""
