behaviors:
  Case:
    time_horizon: 64
    max_steps: 5000
    summary_freq: 100000
    reward_signals:
      extrinsic:
        strength: 1.5
        gamma: 0.95
    trainer_type: sac
    framework: tensorflow
    network_settings:
      hidden_units: 4
      num_layers: 2
      normalize: true
      vis_encode_type: simple
      memory:
        sequence_length: 3
        memory_size: 6
    hyperparameters:
      batch_size: 12
      buffer_size: 64
      learning_rate: 0.003
      learning_rate_schedule: constant
      buffer_init_steps: 0
      init_entcoef: 0.5
      tau: 0.05
      steps_per_update: 1
