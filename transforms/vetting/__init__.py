"""Vetting: tells planets from binaries, nearby stars and noise, and gives a reason for each rejection."""
