# Recurrent PPO on the memory task. It also suits task:recall-continuous.
#   mlagents-tf train configs/recall-ppo.yaml --env task:recall --run-id recall-ppo
behaviors:
  Recall:
    trainer_type: ppo
    numerics: corrected  # Legacy numerics store each memory a step late.
    hyperparameters:
      batch_size: 128  # In steps: 16 sequences.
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
        sequence_length: 8
        memory_size: 64
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
    time_horizon: 64
    max_steps: 30000
    summary_freq: 3000
