"""The code that every job shares to choose a Beam runner, submit its pipeline and wait for it."""
