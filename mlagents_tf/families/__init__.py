"""What each ML-Agents build makes of those layers: topology, initial weights, normaliser and Adam."""
