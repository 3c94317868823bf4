"""What the SAC and PPO optimizers and trainers have in common."""
