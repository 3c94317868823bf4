# PPO with a hypernetwork that reads a goal sensor.
#   mlagents-tf train configs/goal-ppo.yaml --env task:goal --run-id goal-ppo
behaviors:
  Goal:
    trainer_type: ppo
    numerics: torch
    hyperparameters:
      batch_size: 64
      buffer_size: 512
      learning_rate: 0.003
      learning_rate_schedule: linear
      beta: 0.001
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 3
    network_settings:
      normalize: false
      hidden_units: 32
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.5  # An action decides only its own step's reward.
        strength: 1.0
    time_horizon: 64
    max_steps: 15000
    summary_freq: 1500
