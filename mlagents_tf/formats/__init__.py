"""Reading and writing the files that hold a policy: one codec for each format."""
