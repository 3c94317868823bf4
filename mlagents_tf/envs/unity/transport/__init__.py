"""Reaching players: the server, and the builds' processes."""
