"""What `pqtls bench` prints, and the comparison of two benches."""
