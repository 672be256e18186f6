"""Counts a step's samples, from the loaders' batches and the model's inputs."""
