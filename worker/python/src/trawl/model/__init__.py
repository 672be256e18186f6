"""Watches the model: its calls, its tokens and its loss."""
