behaviors:
  Case:
    time_horizon: 64
    max_steps: 5000
    summary_freq: 100000
    reward_signals:
      extrinsic:
        strength: 1.5
        gamma: 0.95
    trainer_type: ppo
    framework: tensorflow
    network_settings:
      hidden_units: 4
      num_layers: 2
      normalize: false
      vis_encode_type: match3
      memory:
        sequence_length: 3
        memory_size: 6
    hyperparameters:
      batch_size: 12
      buffer_size: 64
      learning_rate: 0.003
      learning_rate_schedule: linear
      beta: 0.01
      epsilon: 0.2
      lambd: 0.9
      num_epoch: 2
