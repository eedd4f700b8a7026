"""The values that are reported for an event. No stored model or vetting test reads them."""
