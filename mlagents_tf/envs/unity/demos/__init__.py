"""Unity's `.demo` recordings."""
