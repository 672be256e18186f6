"""What lets the trials of a job share their start-up (docs/start-up.md)."""
