"""What can be measured. Each experiment plans, measures and tabulates."""
