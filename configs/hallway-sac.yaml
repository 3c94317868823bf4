# Recurrent SAC on rays. Without memory, an agent scores at most 0.4 of 0.95.
#   mlagents-tf train configs/hallway-sac.yaml --env task:hallway --run-id hallway-sac
behaviors:
  Hallway:
    trainer_type: sac
    numerics: corrected
    hyperparameters:
      batch_size: 128
      buffer_size: 50000
      buffer_init_steps: 1000
      learning_rate: 0.001
      learning_rate_schedule: constant
      tau: 0.005
      init_entcoef: 0.02
      steps_per_update: 12
    network_settings:
      normalize: false
      hidden_units: 64
      num_layers: 1
      memory:
        sequence_length: 16  # Longer than the walk from the sign to the doors.
        memory_size: 64
    reward_signals:
      extrinsic:
        gamma: 0.95
        strength: 1.0
    time_horizon: 64
    max_steps: 60000
    summary_freq: 6000
