"""What `pqtls capacity` can measure, and whether it is right."""

from benchmarks.capacity import generator, limits


def main() -> bool:
    held = [generator.main(), limits.main()]
    return all(held)
