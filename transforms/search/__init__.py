"""The transit search: a box-least-squares periodogram, tests of its peaks, and the loop that runs them."""
