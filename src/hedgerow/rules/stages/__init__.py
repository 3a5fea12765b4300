"""Rules that wrap another rule, and change what it sees or what it issues."""
