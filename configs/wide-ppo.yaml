# PPO with as many observations and actions as Unity's Walker.
#   mlagents-tf train configs/wide-ppo.yaml --env task:wide --run-id wide-ppo
behaviors:
  Wide:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 64
      buffer_size: 1024
      learning_rate: 0.001
      learning_rate_schedule: linear
      beta: 0.001
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 3
    network_settings:
      normalize: true
      hidden_units: 64
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.9  # An action shows its worth within a few steps.
        strength: 1.0
    time_horizon: 64
    max_steps: 60000
    summary_freq: 6000
