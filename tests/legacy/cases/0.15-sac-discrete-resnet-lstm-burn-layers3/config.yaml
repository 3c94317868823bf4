Case:
  trainer: sac
  batch_size: 12
  buffer_size: 64
  learning_rate: 0.003
  learning_rate_schedule: linear
  hidden_units: 4
  num_layers: 3
  normalize: false
  vis_encode_type: resnet
  use_recurrent: true
  sequence_length: 3
  memory_size: 6
  time_horizon: 64
  max_steps: 5000
  summary_freq: 100000
  reward_signals:
    extrinsic:
      strength: 1.5
      gamma: 0.95
  buffer_init_steps: 0
  init_entcoef: 0.5
  tau: 0.05
  num_update: 1
  train_interval: 1
  burn_in_ratio: 0.4
