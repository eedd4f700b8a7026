"""Scoring examples with an exported model, as plain functions."""
