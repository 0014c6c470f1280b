"""A run's folder: its files, and their format versions."""
