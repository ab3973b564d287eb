"""The coding agent: its loop, its checkpoints and its boundaries."""
