"""Replays of recorded runs of the legacy trainer."""
