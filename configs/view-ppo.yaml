# PPO from an 84 x 84 camera, whose convolutions run on oneDNN.
#   mlagents-tf train configs/view-ppo.yaml --env task:view --run-id view-ppo
behaviors:
  View:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 64
      buffer_size: 1024
      learning_rate: 0.0005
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
