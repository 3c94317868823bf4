# SAC on Gymnasium's Pendulum.
#   mlagents-tf train configs/gym/pendulum-sac.yaml --env gym:Pendulum-v1 --run-id pendulum-sac
behaviors:
  Pendulum:
    trainer_type: sac
    numerics: corrected
    hyperparameters:
      batch_size: 128
      buffer_size: 50000
      buffer_init_steps: 1000
      learning_rate: 0.001
      learning_rate_schedule: constant
      tau: 0.01
      init_entcoef: 0.2
      steps_per_update: 2
    network_settings:
      normalize: false
      hidden_units: 64
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.98
        strength: 1.0
    time_horizon: 50
    max_steps: 30000
    summary_freq: 3000
