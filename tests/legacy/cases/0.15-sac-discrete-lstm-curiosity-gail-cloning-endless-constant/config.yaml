Case:
  trainer: sac
  batch_size: 12
  buffer_size: 64
  learning_rate: 0.003
  learning_rate_schedule: constant
  hidden_units: 4
  num_layers: 2
  normalize: false
  vis_encode_type: simple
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
    curiosity:
      encoding_size: 4
      learning_rate: 0.001
      strength: 0.2
      gamma: 0.9
    gail:
      encoding_size: 4
      learning_rate: 0.001
      strength: 0.3
      gamma: 0.85
      demo_path: expert.demo
      use_actions: false
      use_vail: false
  buffer_init_steps: 0
  init_entcoef: 0.5
  tau: 0.05
  num_update: 1
  train_interval: 1
  behavioral_cloning:
    demo_path: expert.demo
    strength: 0.4
    steps: 0
    samples_per_update: 0
