"""Finds where each step ends, and reports it."""
