"""Users' files to frames, and frames back to files."""
