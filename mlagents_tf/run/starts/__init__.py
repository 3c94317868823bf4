"""Where a launch gets its first weights: resuming a run of any trainer, or starting from a file."""
