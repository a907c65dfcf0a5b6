"""A plan on the bench's devices."""
