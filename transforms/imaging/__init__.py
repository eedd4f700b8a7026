"""Where on the sky a dip comes from, by the pixels and by the stars that are known to lie near."""
