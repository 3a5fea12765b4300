"""The hub-config folder: what a hub asks for, and when."""
