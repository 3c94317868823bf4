"""Barracuda's own model file, `.nn`."""
