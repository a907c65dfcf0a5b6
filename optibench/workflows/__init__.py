"""Whole jobs that the command line and the lab window share."""
