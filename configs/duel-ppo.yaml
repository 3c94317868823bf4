# Self-play. The teams' rewards cancel, so watch Self-play/ELO.
#   mlagents-tf train configs/duel-ppo.yaml --env task:duel --run-id duel-ppo
behaviors:
  Duel:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 64
      buffer_size: 512
      learning_rate: 0.001
      learning_rate_schedule: linear
      beta: 0.01
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 3
    network_settings:
      normalize: false
      hidden_units: 64
      num_layers: 1
    reward_signals:
      extrinsic:
        gamma: 0.9
        strength: 1.0
    self_play:
      save_steps: 2000
      team_change: 10000
      swap_steps: 1000
      window: 10  # Past policies kept as opponents.
      play_against_latest_model_ratio: 0.5
      initial_elo: 1200.0
    time_horizon: 64
    max_steps: 30000
    summary_freq: 3000
