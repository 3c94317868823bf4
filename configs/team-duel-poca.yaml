# Self-play between groups of different sizes. The teams' rewards cancel, so watch Self-play/ELO.
#   mlagents-tf train configs/team-duel-poca.yaml --env task:team-duel --run-id team-duel-poca
behaviors:
  TeamDuel:
    trainer_type: poca
    numerics: torch
    hyperparameters:
      batch_size: 64
      buffer_size: 512
      learning_rate: 0.003
      learning_rate_schedule: linear
      beta: 0.01
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 3
    network_settings:
      normalize: false
      hidden_units: 32
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.9
        strength: 1.0
    self_play:
      save_steps: 2000
      team_change: 5000
      swap_steps: 1000
      window: 10  # Past policies kept as opponents.
      play_against_latest_model_ratio: 0.5
      initial_elo: 1200.0
    time_horizon: 64
    max_steps: 20000
    summary_freq: 2000
