"""Writing a policy as a Barracuda `.nn` file."""
