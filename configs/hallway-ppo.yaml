# Recurrent PPO on rays. Without memory, an agent scores at most 0.4 of 0.95.
#   mlagents-tf train configs/hallway-ppo.yaml --env task:hallway --run-id hallway-ppo
behaviors:
  Hallway:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 128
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
      memory:
        sequence_length: 16  # Longer than the walk from the sign to the doors.
        memory_size: 64
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
    time_horizon: 64
    max_steps: 100000
    summary_freq: 10000
