"""Settings: the schema, and the readers of each era's files."""
