Case:
  trainer: sac
  batch_size: 12
  buffer_size: 64
  learning_rate: 0.003
  learning_rate_schedule: constant
  hidden_units: 4
  num_layers: 2
  normalize: true
  vis_encode_type: nature_cnn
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
  behavioral_cloning:
    demo_path: expert.demo
    strength: 0.4
    steps: 4000
    samples_per_update: 0
