"""The dimensions of the refractive camera of Arguello et al. (IEEE Trans. Computational Imaging, 2024)."""

from math import sqrt

WAVELENGTHS = (460e-9, 550e-9, 640e-9)
INDICES = (1.499, 1.493, 1.488)
SENSOR_DISTANCE = 25e-3
SOURCE_DISTANCE = 0.5
SAMPLES = 896
SAMPLE_PITCH = 3e-6
SIZE = 256
TERMS = 350

PIXEL = SAMPLES * SAMPLE_PITCH / SIZE
RADIUS = (SAMPLES - 1) / 2 * SAMPLE_PITCH
F_NUMBER = SENSOR_DISTANCE / (2 * RADIUS)
INDEX = INDICES[1]
"""A lens is converted between glass and optical path at 550 nm."""
FOCUS_PATH = -(RADIUS**2) * (1 / SENSOR_DISTANCE + 1 / SOURCE_DISTANCE) / (4 * sqrt(3))
"""The defocus term, as optical path, that brings the source to a focus. The camera has no other lens."""
