"""From a light curve as read to what a model sees."""
