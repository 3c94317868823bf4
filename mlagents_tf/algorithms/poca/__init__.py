"""MA-POCA (Cohen et al. 2021): PPO for groups, with a critic that sees the whole team."""
