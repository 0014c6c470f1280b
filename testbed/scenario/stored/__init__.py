"""A stored run's scenario: as groups, as a file's text, and as cells to measure again."""
