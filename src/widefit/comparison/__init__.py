"""Comparing methods on a user's table."""
