"""Experience in numpy columns, from single steps to mini-batches."""
