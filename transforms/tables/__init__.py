"""Tables in any common format, as people save them, read to cells of text."""
