"""The `mlagents-tf` command line, one module per command."""
