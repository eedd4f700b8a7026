"""Event tables and star lists: what their columns mean, and whether their rows can be used."""
