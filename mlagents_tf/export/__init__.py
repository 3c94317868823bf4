"""Writing a policy as a model that Unity runs, and checking anyone's model."""
