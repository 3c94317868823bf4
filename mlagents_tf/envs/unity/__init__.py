"""Both ends of the ML-Agents protocol, and demonstration files."""
