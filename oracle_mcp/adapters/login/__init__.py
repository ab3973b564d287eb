"""Stored credentials, and the ways to get them."""
