"""What `pqtls bench` measured: its evidence, its statistics and its tables."""
