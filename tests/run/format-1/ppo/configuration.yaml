# Written by mlagents-tf 0.1.0
behaviors:
  Duel:
    trainer_type: ppo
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
      normalize: false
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
    self_play:
      save_steps: 40
      team_change: 200
      swap_steps: 25
      window: 2
      play_against_latest_model_ratio: 0.5
      initial_elo: 1200.0
      rules: '0.16'
    init_path: null
    time_horizon: 7
    max_steps: 100
    summary_freq: 40
    keep_checkpoints: 5
    checkpoint_interval: 500000
    even_checkpoints: false
    threaded: false
    overlap_updates: null
    numerics: '0.23'
    corrections: {}
environment_parameters:
  lead:
    curriculum:
    - name: short
      value: 1.0
      completion_criteria:
        behavior: Duel
        measure: progress
        threshold: 0.5
        min_lesson_length: 0
        signal_smoothing: true
        require_reset: false
    - name: long
      value: 2.0
env_settings:
  env_path: task:duel?agents=8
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
