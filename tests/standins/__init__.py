"""Stand-ins for hardware, each at the lowest level that exists, so that the real drivers run unmodified."""
