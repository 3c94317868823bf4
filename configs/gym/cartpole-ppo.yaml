# PPO on Gymnasium's CartPole.
#   mlagents-tf train configs/gym/cartpole-ppo.yaml --env gym:CartPole-v1 --run-id cartpole-ppo
behaviors:
  CartPole:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      learning_rate: 0.001
      learning_rate_schedule: linear
      beta: 0.001
      epsilon: 0.2
      lambd: 0.9
      num_epoch: 10
    network_settings:
      normalize: true
      hidden_units: 64
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.98
        strength: 1.0
    time_horizon: 64
    max_steps: 80000
    summary_freq: 8000
