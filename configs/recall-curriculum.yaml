# A curriculum: the delay grows each time the agent masters it.
#   mlagents-tf train configs/recall-curriculum.yaml --env task:recall-continuous --run-id recall-curriculum
behaviors:
  Recall:
    trainer_type: ppo
    numerics: corrected
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      learning_rate: 0.001
      learning_rate_schedule: linear
      beta: 0.01
      epsilon: 0.2
      lambd: 0.95
      num_epoch: 3
    network_settings:
      normalize: false
      hidden_units: 64
      num_layers: 1
      memory:
        sequence_length: 16  # Covers the last lesson's episodes.
        memory_size: 64
    reward_signals:
      extrinsic:
        gamma: 0.99
        strength: 1.0
    time_horizon: 64
    max_steps: 80000
    summary_freq: 8000
environment_parameters:
  delay:  # Read at the start of each episode.
    curriculum:
    - name: delay-3
      completion_criteria:
        measure: reward
        behavior: Recall
        threshold: 0.8
        min_lesson_length: 100
      value: 3
    - name: delay-7
      completion_criteria:
        measure: reward
        behavior: Recall
        threshold: 0.8
        min_lesson_length: 100
      value: 7
    - name: delay-15
      value: 15
