"""A paragraph on how a run was measured, for a paper. Each sentence is true of that run."""
