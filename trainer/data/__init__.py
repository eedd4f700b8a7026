"""Reads shards: finds their features, checks that they can be trained on, and makes batches of them."""
