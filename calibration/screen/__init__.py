"""Calibrating the screen: its timing, focus, geometry and light, and the field over which one PSF holds."""
