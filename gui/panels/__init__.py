"""The window's panels, and their parts."""
