# Written by mlagents-tf 0.1.0
behaviors:
  Team:
    trainer_type: poca
    hyperparameters:
      batch_size: 16
      buffer_size: 48
      learning_rate: 0.0003
      learning_rate_schedule: constant
      beta: 0.005
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 2
      beta_schedule: constant
      epsilon_schedule: constant
      shared_critic: false
    network_settings:
      normalize: true
      hidden_units: 4
      num_layers: 1
      vis_encode_type: simple
      memory: null
      goal_conditioning_type: hyper
      deterministic: false
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
    behavioral_cloning: null
    self_play: null
    init_path: null
    critic_warmup_updates: null
    time_horizon: 7
    max_steps: 90
    summary_freq: 40
    keep_checkpoints: 5
    checkpoint_interval: 500000
    even_checkpoints: false
    threaded: false
    overlap_updates: null
    numerics: torch
    corrections: {}
env_settings:
  env_path: task:team?agents=6
  env_args: []
  base_port: 5005
  num_envs: 1
  num_areas: 1
  seed: 1
  timeout_wait: 60.0
  max_lifetime_restarts: 10
  restarts_rate_limit_n: 1
  restarts_rate_limit_period_s: 60.0
  asynchronous: false
  uncompressed_order: auto
checkpoint_settings:
  run_id: poca
  initialize_from: null
  results_dir: results
  inference: false
