# Recurrent PPO on POPGym's RepeatFirstEasy. Needs: pip install popgym
#   mlagents-tf train configs/gym/repeat-first-ppo.yaml --env gym:popgym-RepeatFirstEasy-v0 --run-id repeat-first-ppo
behaviors:
  popgym-RepeatFirstEasy:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 408
      buffer_size: 1632
      learning_rate: 0.002
      learning_rate_schedule: linear
      beta: 0.001
      epsilon: 0.2
      lambd: 0.8
      num_epoch: 5
    network_settings:
      normalize: false
      hidden_units: 64
      num_layers: 1
      memory:
        sequence_length: 51  # A whole episode.
        memory_size: 64
        cell: gru
    reward_signals:
      extrinsic:
        gamma: 0.8  # Each answer is paid at once.
        strength: 50.0  # POPGym scales an episode to 1; this makes a step worth about 1.
    time_horizon: 64
    max_steps: 100000
    summary_freq: 10000
