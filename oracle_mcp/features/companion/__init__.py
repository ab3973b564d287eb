"""Decides from a person's semantic presence whether to speak up, and explains why."""
