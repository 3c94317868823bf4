# Recurrent PPO on POPGym's CartPole with hidden velocities. Needs: pip install popgym
#   mlagents-tf train configs/gym/position-only-cartpole-ppo.yaml --env gym:popgym-PositionOnlyCartPoleEasy-v0 --run-id position-only-cartpole-ppo
behaviors:
  popgym-PositionOnlyCartPoleEasy:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      learning_rate: 0.001
      learning_rate_schedule: linear
      beta: 0.001
      epsilon: 0.2
      lambd: 0.9
      num_epoch: 5
    network_settings:
      normalize: true
      hidden_units: 64
      num_layers: 1
      memory:
        sequence_length: 8  # A velocity needs only the last few positions.
        memory_size: 64
        cell: gru
    reward_signals:
      extrinsic:
        gamma: 0.98
        strength: 200.0  # POPGym scales an episode to 1; this makes a step worth about 1.
    time_horizon: 64
    max_steps: 100000
    summary_freq: 10000
