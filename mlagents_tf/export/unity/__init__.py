"""What each release of Unity's package loads and computes correctly."""
