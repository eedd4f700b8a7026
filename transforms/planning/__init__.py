"""From a table or a list of stars to a task for each star, before any worker starts."""
