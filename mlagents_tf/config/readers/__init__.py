"""From the config files of each era to validated settings."""
