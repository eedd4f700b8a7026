"""Figures of results, drawn without pyplot's global state."""
