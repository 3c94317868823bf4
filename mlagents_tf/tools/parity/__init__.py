"""Replays of recorded runs of the official trainers."""
