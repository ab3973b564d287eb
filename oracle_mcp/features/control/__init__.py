"""The state of a project as a whole."""
