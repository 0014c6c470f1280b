"""What a view says beyond its answer. docs/guides/answer.md describes each finding."""
