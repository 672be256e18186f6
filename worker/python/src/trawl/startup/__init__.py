"""What lets the trials of a job share their start-up (docs/reference/start-up.md)."""
