"""What the lab window does, without a window. A job takes a `Session`, or needs no bench, and its result pickles."""
