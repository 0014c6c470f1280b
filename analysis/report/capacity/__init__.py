"""What a report says of a capacity run."""
