"""The critical path of a handshake over TCP, whose packets wait for acknowledgements."""
