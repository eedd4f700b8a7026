# This preset changes nothing: every setting keeps the default that docs/reference/settings.md lists.
{}
