"""The models: what is learned, and the functions that an export serves."""
