"""Showing the results of `compare` and `explain`: in the terminal, and as pages, figures and data."""
