"""Finding and reading light-curve files."""
