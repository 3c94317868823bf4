"""Small configs of each era."""

FLAT = """\
default:
    trainer: ppo
    batch_size: 256
    beta: 1.0e-2
    learning_rate: 3e-4
    max_steps: 5.0e5
    memory_size: 32
    sequence_length: 16
    use_recurrent: false
    reward_signals:
        extrinsic:
            strength: 2.0
            gamma: 0.9

Maze:
    trainer: sac
    use_recurrent: true
    num_update: 3

Copycat:
    pretraining:
        demo_path: expert.demo
        steps: 1e4
    reward_signals:
        gail:
            demo_path: expert.demo
        curiosity:
            strength: 0.02
"""

NESTED = """\
default_settings:
  trainer_type: sac
  hyperparameters:
    batch_size: 64
    steps_per_update: 10
  network_settings:
    normalize: true
    hidden_units: 256
  max_steps: 2e7
behaviors:
  Maze:
    hyperparameters:
      steps_per_update: 20
    network_settings:
      hidden_units: 8
      memory:
        memory_size: 32
        sequence_length: 16
  Explorer:
    reward_signals:
      rnd:
        strength: 0.01
environment_parameters:
  gravity: 9.8
  mass:
    sampler_type: uniform
    sampler_parameters: {min_value: 0.5, max_value: 10}
  height:
    curriculum:
      - name: Low
        value: 1
        completion_criteria: {behavior: Maze, measure: progress, threshold: 0.1}
      - name: High
        value:
          sampler_type: multirangeuniform
          sampler_parameters:
            intervals: [[2, 3], [5, 8]]
"""

CURRICULUM = """\
{
    "measure": "reward",
    "thresholds": [0.5, 0.25],
    "min_lesson_length": 10,
    "signal_smoothing": true,
    "parameters": {"width": [3, 2, 1], "speed": [1.5, 2.5, 3.5]}
}
"""

SAMPLER = """\
resampling-interval: 100
mass:
    sampler-type: "uniform"
    min_value: 0.5
    max_value: 10
size:
    sampler-type: "multirange_uniform"
    intervals: [[1, 2], [4, 6]]
"""
