"""Telling planets from binaries, neighbours and noise, with a reason for each rejection."""
