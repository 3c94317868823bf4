"""The public functions: each checks what a script passes, and then calls the layers below."""
