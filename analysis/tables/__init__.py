"""The rows and statistics of each experiment."""
