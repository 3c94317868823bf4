"""What a run reports: TensorBoard summaries, progress and timing."""
