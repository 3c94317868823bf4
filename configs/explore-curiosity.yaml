# Curiosity on a sparse reward that chance does not find.
#   mlagents-tf train configs/explore-curiosity.yaml --env task:explore --run-id explore-curiosity
behaviors:
  Explore:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 64
      buffer_size: 256  # Small, so that the policy follows novelty before it wears off.
      learning_rate: 0.003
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
        gamma: 0.99
        strength: 1.0
      curiosity:
        gamma: 0.9
        strength: 0.1
        encoding_size: 64
        learning_rate: 0.001
    time_horizon: 64
    max_steps: 40000
    summary_freq: 4000
