"""The lab window. It shows and asks; all that it does is in `optibench.workflows.lab`."""
