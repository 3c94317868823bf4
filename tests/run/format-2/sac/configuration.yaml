# Written by mlagents-tf 0.1.0
behaviors:
  Recall:
    trainer_type: sac
    hyperparameters:
      batch_size: 16
      buffer_size: 150
      learning_rate: 0.0003
      learning_rate_schedule: constant
      buffer_init_steps: 0
      tau: 0.005
      init_entcoef: 1.0
      save_replay_buffer: true
      steps_per_update: 6.0
      reward_signal_steps_per_update: 6.0
    network_settings:
      normalize: true
      hidden_units: 4
      num_layers: 1
      vis_encode_type: simple
      memory:
        sequence_length: 4
        memory_size: 4
        cell: lstm
        initial_state: all
        critic_memory_size: null
        burn_in_ratio: 0.0
        burn_in: 0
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
    max_steps: 60
    summary_freq: 40
    keep_checkpoints: 5
    checkpoint_interval: 500000
    even_checkpoints: false
    threaded: false
    overlap_updates: null
    numerics: corrected
    corrections: {}
env_settings:
  env_path: task:recall?agents=4&delay=5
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
  run_id: sac
  initialize_from: null
  results_dir: results
  inference: false
