"""`pqtls capacity`: the highest rate of handshakes that a server sustains."""
