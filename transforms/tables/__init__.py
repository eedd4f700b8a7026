"""Reads tables in the common formats, with the quirks that spreadsheets add, into cells of text."""
