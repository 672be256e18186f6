"""Times the steps and their phases, and profiles them."""
