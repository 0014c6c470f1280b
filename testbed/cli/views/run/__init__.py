"""What `pqtls run` and `pqtls report` print."""
