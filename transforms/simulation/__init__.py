"""Simulated signals: for whole surveys, and for injection into real light curves."""
