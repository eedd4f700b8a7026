"""Thin DoFns and PTransforms over the plain functions beside this package."""
