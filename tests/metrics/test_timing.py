from mlagents_tf.metrics.timing import Timing


def test_each_lap_is_charged_to_its_phase():
    timing = Timing(iter([100, 101, 107, 108, 110]).__next__)
    for phase in ("environment", "updating", "environment", "acting"):
        timing.lap(phase)

    assert timing.describe() == "Time: 10.0 s (environment 20%, acting 20%, updating 60%, other 0%)"
