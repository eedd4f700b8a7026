# The defaults of the settings' types, as listed in docs/settings.md.
{}
