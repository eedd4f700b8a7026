"""A job as plain functions: its plan, the work on one star, the saved results and the outputs."""
