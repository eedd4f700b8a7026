"""Light curves, event tables and record formats, as plain functions. Only `beam` imports Beam."""
