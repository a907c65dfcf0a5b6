"""The place of the lab window, which is not built yet."""
