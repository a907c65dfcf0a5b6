"""The lab window. It holds no logic of its own."""
