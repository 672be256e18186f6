"""Checks that a program learns the same with its switches as without."""
