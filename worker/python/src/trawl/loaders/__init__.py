"""Finds the training loaders, overrides their settings and reads their batches."""
