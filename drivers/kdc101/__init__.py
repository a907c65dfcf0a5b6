"""The Thorlabs KDC101 motor controller, with a linear stage that carries the camera."""
