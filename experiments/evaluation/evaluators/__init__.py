"""The evaluators that come with optibench."""
