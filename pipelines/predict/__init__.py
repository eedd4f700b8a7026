"""Scoring with an export: many events in a pipeline, or one."""
