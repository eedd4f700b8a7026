"""The models: their networks and trees, their losses, and the functions that an export serves."""
