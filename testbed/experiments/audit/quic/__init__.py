"""The audit's connections and lines for QUIC, on the UDP port with the TCP port's number."""
