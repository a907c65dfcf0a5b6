"""Experiments on a bench: their scenes, their captures, and what is concluded from them."""
