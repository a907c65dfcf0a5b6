"""The deformable mirror as a model: its plate, its hysteresis, and the lenses that it can make."""
