"""Text to numbers, times and keys."""
