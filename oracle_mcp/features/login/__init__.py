"""Logging in to providers, and out of them."""
