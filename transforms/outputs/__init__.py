"""A job's files, put in place whole or not at all, with every row of its input accounted for."""
