"""What applies a calibration: lenses, optics, the twin, device interfaces, the bench and its files."""
