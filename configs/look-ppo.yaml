# PPO from a camera, with masked actions.
#   mlagents-tf train configs/look-ppo.yaml --env task:look --run-id look-ppo
behaviors:
  Look:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 64
      buffer_size: 1024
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
    time_horizon: 64
    max_steps: 20000
    summary_freq: 2000
