"""Finding transits: the periodogram, refining and vetting its peaks, and the loop over them."""
