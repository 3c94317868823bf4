# MA-POCA with a teammate that leaves early. The reward is the group's, so watch Team/Group Return.
#   mlagents-tf train configs/team-poca.yaml --env task:team --run-id team-poca
behaviors:
  Team:
    trainer_type: poca
    numerics: corrected
    hyperparameters:
      batch_size: 64
      buffer_size: 512
      learning_rate: 0.003
      learning_rate_schedule: linear
      beta: 0.01
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 3
    network_settings:
      normalize: false
      hidden_units: 32
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
    time_horizon: 64
    max_steps: 20000
    summary_freq: 2000
