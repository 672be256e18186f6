"""Names the lines that slow a program down, and says why its GPU waits."""
