"""What a device's connections cost in a month, and what fits its limits: docs/guides/budget.md.

cells -> `Choice`s (a full cell and its resumed twin) -> each cell's `Cost` -> rows -> `Verdict`
"""
