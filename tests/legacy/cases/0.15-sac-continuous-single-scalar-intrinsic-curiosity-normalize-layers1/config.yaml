Case:
  trainer: sac
  batch_size: 12
  buffer_size: 64
  learning_rate: 0.003
  learning_rate_schedule: linear
  hidden_units: 4
  num_layers: 1
  normalize: true
  vis_encode_type: simple
  use_recurrent: false
  sequence_length: 3
  memory_size: 6
  time_horizon: 64
  max_steps: 5000
  summary_freq: 100000
  reward_signals:
    curiosity:
      encoding_size: 4
      learning_rate: 0.001
      strength: 0.2
      gamma: 0.9
  buffer_init_steps: 0
  init_entcoef: 0.5
  tau: 0.05
  num_update: 1
  train_interval: 1
