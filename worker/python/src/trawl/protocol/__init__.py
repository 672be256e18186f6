"""What passes between the reporter and the runner: the events and the stop."""
