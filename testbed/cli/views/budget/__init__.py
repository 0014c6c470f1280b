"""What `pqtls budget` prints."""
