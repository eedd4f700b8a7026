"""Detrending of light curves, and the views and scalars that a model reads."""
