# SAC on continuous control.
#   mlagents-tf train configs/reach-sac.yaml --env task:reach --run-id reach-sac
behaviors:
  Reach:
    trainer_type: sac
    numerics: corrected
    hyperparameters:
      batch_size: 64
      buffer_size: 50000
      buffer_init_steps: 1000
      learning_rate: 0.001
      learning_rate_schedule: constant
      tau: 0.02
      init_entcoef: 0.05
      steps_per_update: 12
    network_settings:
      normalize: true
      hidden_units: 64
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.9  # An action shows its worth within a few steps.
        strength: 1.0
    time_horizon: 64
    max_steps: 30000
    summary_freq: 3000
