"""The commands beside training: evaluating, inspecting, sweeping, comparing and replaying."""
