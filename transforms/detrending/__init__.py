"""Fits a light curve's slow trend with known transits masked, and divides it out."""
