"""Searching the web, reading a page, and pulling data out of one."""
