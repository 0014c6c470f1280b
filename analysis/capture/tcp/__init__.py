"""The decoder for TLS over TCP, and all that needs sequence numbers or acknowledgements."""
