"""The rows and statistics of a capacity run. See docs/method/capacity.md."""
