"""Reading shards: what is in them, whether it can be trained on, and batches of it."""
