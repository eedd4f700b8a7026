"""What a model reads: an event's views and scalars, and a star's whole light curve."""
