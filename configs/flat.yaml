# The flat form of ML-Agents 0.15, trained with that release's numerics.
#   mlagents-tf train configs/flat.yaml --env task:reach --run-id flat-reach
#   mlagents-tf train configs/flat.yaml --env task:recall --run-id flat-recall
default:
  trainer: ppo
  batch_size: 64
  buffer_size: 1024
  learning_rate: 1.0e-3
  learning_rate_schedule: linear
  beta: 1.0e-3
  epsilon: 0.2
  lambd: 0.95
  num_epoch: 3
  normalize: false
  hidden_units: 64
  num_layers: 2
  vis_encode_type: simple
  use_recurrent: false
  sequence_length: 8
  memory_size: 64
  time_horizon: 64
  max_steps: 6.0e4
  summary_freq: 2000
  reward_signals:
    extrinsic:
      gamma: 0.99
      strength: 1.0

# A behavior's section replaces the default's keys one by one.
Reach:
  normalize: true

Recall:
  trainer: sac
  batch_size: 128
  buffer_size: 50000
  buffer_init_steps: 1000
  learning_rate_schedule: constant
  tau: 0.005
  init_entcoef: 0.05
  train_interval: 1
  num_update: 1
  num_layers: 1
  use_recurrent: true
  max_steps: 1.5e4
