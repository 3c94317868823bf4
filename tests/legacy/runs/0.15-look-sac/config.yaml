default:
  trainer: sac
  batch_size: 16
  buffer_size: 1000
  buffer_init_steps: 0
  learning_rate: 0.002
  learning_rate_schedule: constant
  tau: 0.005
  init_entcoef: 0.05
  train_interval: 1
  num_update: 1
  normalize: false
  hidden_units: 4
  num_layers: 1
  use_recurrent: false
  sequence_length: 4
  memory_size: 4
  save_replay_buffer: true
  reward_signals:
    extrinsic: {gamma: 0.99, strength: 1.0}
  time_horizon: 6
  max_steps: 1000
  summary_freq: 1000
