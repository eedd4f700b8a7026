"""Measures one event in one light curve: its transits, noise, fit, secondary eclipse and centroid.

The search, vetting and the features all read these measurements, and stored models depend on their values.
So a better measurement gets a new name or a setting, and tests/test_golden_features.py holds the rest.
"""
