"""Writes a job's files, publishes them whole or not at all, and accounts for every row of its input."""
