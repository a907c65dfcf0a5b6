"""Fitting the twin: the mirror and the light path, from frames of the point source."""
