"""Turns an event table or a list of stars into a task for each star, before any worker starts."""
