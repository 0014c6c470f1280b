"""What the cells of one run on one link say, in sentences. See docs/guides/dashboard.md."""
