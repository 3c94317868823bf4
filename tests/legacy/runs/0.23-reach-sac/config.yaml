behaviors:
  Reach:
    trainer_type: sac
    hyperparameters: {batch_size: 16, buffer_size: 5000, buffer_init_steps: 200, steps_per_update: 20, reward_signal_steps_per_update: 50, save_replay_buffer: true}
    network_settings: {normalize: true, hidden_units: 4, num_layers: 1}
    reward_signals:
      extrinsic: {gamma: 0.99, strength: 1.0}
      curiosity: {gamma: 0.9, strength: 0.1, encoding_size: 2}
    behavioral_cloning: {demo_path: e.demo, strength: 0.1, steps: 0, num_epoch: 1}
    time_horizon: 30
    max_steps: 4000
    summary_freq: 500
    threaded: false
environment_parameters:
  size:
    curriculum:
      - {name: A, value: 1.0, completion_criteria: {measure: progress, behavior: Reach, threshold: 0.1}}
      - {name: B, value: 2.0, completion_criteria: {measure: reward, behavior: Reach, threshold: 100}}
      - {name: C, value: 3.0}
