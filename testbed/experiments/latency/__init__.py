"""`pqtls run`: the bytes and times of real handshakes."""
