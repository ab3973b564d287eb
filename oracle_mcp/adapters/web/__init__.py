"""Pages and search providers on the web."""
