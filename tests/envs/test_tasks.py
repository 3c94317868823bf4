import numpy as np
import pytest

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.trees import read_tree, write_tree
from mlagents_tf.core.types import Actions, Sampler
from mlagents_tf.envs.base import Resumable
from mlagents_tf.envs.tasks.catalog import TASKS, make_task
from mlagents_tf.envs.tasks.groups import GroupTask
from mlagents_tf.envs.tasks.task import continuous_actions, discrete_actions
from tests.envs.playing import episodes, idle, mean_return, random_policy, reports, scripted

every_task = pytest.mark.parametrize("task", TASKS)


@pytest.mark.parametrize(
    ("task", "chance", "expert"),
    [
        ("reach", 3.09, 9.78),
        ("reach-hybrid", 0.81, 9.78),
        ("recall", 0, 1),
        ("recall-continuous", 0, 1),
        ("hallway", -0.29, 0.95),
        ("look", 0.13, 0.97),
        ("duel", 0, 1),
        ("explore", 0, 1),
        ("sort", 0.07, 1),
        ("goal", 0, 1),
    ],
)
def test_scores_span_the_documented_range(task, chance, expert):
    scores = [
        mean_return(make_task(f"task:{task}?agents=10000"), p, 100) for p in (random_policy(), scripted)
    ]

    assert scores == pytest.approx([chance, expert], abs=0.025 * (expert - chance))


@pytest.mark.parametrize("task", [name for name, kind in TASKS.items() if not issubclass(kind, GroupTask)])
def test_reports_fit_the_spec_and_list_ended_episodes_first(task):
    env, endings = make_task(f"task:{task}?agents=4"), 0
    for report in reports(env, random_policy(), 110):
        assert report.steps.keys() == env.specs.keys()
        for name, steps in report.steps.items():
            spec, rows, ended = env.specs[name], len(steps.agent_id), steps.done.sum()
            assert (steps.vector.shape, steps.vector.dtype) == ((rows, spec.vector_size), np.float32)
            assert [(c.shape[1:], c.dtype) for c in steps.cameras] == [(s, np.uint8) for s in spec.cameras]
            assert [each.shape[1:] for each in steps.observations] == [each.shape for each in spec.sensors]
            assert steps.action_mask.shape == (rows, sum(spec.branches))
            assert steps.reward.dtype == steps.action_mask.dtype == np.float32
            assert not (steps.terminated & steps.truncated).any()
            assert not steps.done[ended:].any()
            assert rows - ended == 4 // len(env.specs)
            restarted = np.isin(steps.agent_id[ended:], steps.agent_id[:ended])
            assert restarted.sum() == ended
            assert not steps.reward[ended:][restarted].any()
            endings += ended
    assert endings


@every_task
def test_a_saved_task_continues_bit_for_bit(task, tmp_path):
    env, resumed = make_task(f"task:{task}", seed=1), make_task(f"task:{task}", seed=2)
    env.set_parameters({key: Sampler("uniform", (1, 4)) for key in TASKS[task].options})
    *_, last = reports(env, random_policy(), 13)
    write_tree(tmp_path / "state.h5", env.state())
    resumed.load_state(read_tree(tmp_path / "state.h5"))

    assert isinstance(env, Resumable)
    np.testing.assert_equal(*(list(reports(e, random_policy(), 120, last)) for e in (resumed, env)))


def test_a_state_with_other_agents_is_refused():
    with pytest.raises(InputError, match="another number of agents"):
        make_task("task:reach").load_state(make_task("task:reach?agents=1").state())


def test_the_seed_decides_the_episodes():
    first, again, other = (make_task("task:reach", seed=s).reset().steps["Reach?team=0"] for s in (1, 1, 2))

    assert (first.vector == again.vector).all()
    assert (first.vector != other.vector).any()


@pytest.mark.parametrize(
    ("task", "length", "truncated"),
    [
        ("reach", 100, True),
        ("recall", 8, False),
        ("recall?delay=11", 12, False),
        ("hallway", 64, True),
        ("look", 12, True),
        ("explore", 64, True),
    ],
)
def test_an_idle_agents_episode_ends_on_time(task, length, truncated):
    played = episodes(make_task(f"task:{task}"), idle, 2 * length)

    assert [(e.length, e.truncated) for e in played] == [(length, truncated)] * 24


def test_leaving_the_arena_ends_reach_with_the_real_last_observation():
    def run_right(env, report):
        return {"Reach?team=0": continuous_actions(np.array([[1, 0]]))}

    rows = (r.steps["Reach?team=0"] for r in reports(make_task("task:reach?agents=1"), run_right, 30))
    steps = next(steps for steps in rows if steps.done.any())

    assert steps.reward.tolist() == [-1, 0]
    assert steps.terminated.tolist() == [True, False]
    assert steps.vector[0, 0] > 2 > 1 > steps.vector[1, 0]


def test_jitter_adds_up_to_that_many_steps():
    played = episodes(make_task("task:recall?delay=2&jitter=5"), idle, 100)

    assert {e.length for e in played} == {3, 4, 5, 6, 7, 8}


def test_a_parameter_applies_from_the_next_episode():
    env = make_task("task:recall?agents=1")
    first = env.reset()
    env.set_parameters({"delay": Sampler("constant", (2.0,))})

    delays = [s.value for report in reports(env, idle, 14, first) for s in report.statistics]

    assert delays == [7, 2, 2]


def test_a_parameter_is_held_to_its_range_and_an_unknown_one_warns_once(caplog):
    env = make_task("task:recall")
    for _ in range(2):
        env.set_parameters({"delay": Sampler("constant", (-3.0,)), "gravity": Sampler("constant", (1.0,))})

    assert {e.length for e in episodes(env, idle, 10)} == {2}
    assert caplog.messages == [
        "This task ignores the environment parameter 'gravity'. It reads: delay, jitter."
    ]


@pytest.mark.parametrize(("task", "wait"), [("recall", 7), ("recall-continuous", 7), ("hallway", 5)])
def test_only_the_first_observation_tells_the_answer(task, wait):
    env = make_task(f"task:{task}?agents=4000")
    first = env.reset()
    *_, last = reports(env, scripted, wait, first)
    answers = np.hstack(*env.scripted_actions().values())[:, 0]
    answers = answers == answers.max()

    def accuracy_of_a_linear_reader(report):
        (steps,) = report.steps.values()
        seen = np.c_[steps.vector, np.ones(4000)]
        weights = np.linalg.lstsq(seen[:2000], answers[:2000], rcond=None)[0]
        return np.mean((seen[2000:] @ weights > 0.5) == answers[2000:])

    assert accuracy_of_a_linear_reader(first) == 1
    assert accuracy_of_a_linear_reader(last) < 0.55


def test_past_the_sign_every_hallway_looks_the_same():
    for report in reports(make_task("task:hallway"), scripted, 5):
        (steps,) = report.steps.values()
        assert len(np.unique(steps.vector, axis=0)) == 1
    left, right = steps.vector[0, 21:28], steps.vector[0, 28:35]
    assert left.tolist() == [0, 0, 0, 1, 0, 0, 0.125]
    assert right.tolist() == [0, 0, 0, 0, 1, 0, 0.125]


def test_look_draws_the_agent_where_its_mask_says_it_is():
    (steps,) = make_task("task:look?agents=50").reset().steps.values()
    for picture, mask in zip(steps.cameras[0], steps.action_mask):
        row, column = np.argwhere(picture[..., 0] == 255)[0] // 8
        assert mask.tolist() == [1, row > 0, row < 2, 1, column > 0, column < 3, 0]
        assert (picture[..., 1] == 255).sum() == 64


def test_look_counts_masked_actions():
    def forbidden(env, report):
        return {"Look?team=0": discrete_actions(np.array([0]), np.array([3]))}

    *_, last = reports(make_task("task:look?agents=1"), forbidden, 12)

    assert {s.tag: s.value for s in last.statistics} == {"Look/Success": 0, "Look/Masked Actions": 12}


def test_either_team_wins_a_duel_by_naming_its_hints():
    def team_one_plays(env, report):
        ours, theirs = (steps.vector[~steps.done, :3].argmax(axis=1) for steps in report.steps.values())
        return {"Duel?team=0": discrete_actions((ours + 1) % 3), "Duel?team=1": discrete_actions(theirs)}

    *_, last = reports(make_task("task:duel?agents=2"), team_one_plays, 3)
    losers, winners = last.steps.values()

    assert (losers.reward.tolist(), winners.reward.tolist()) == ([-1, 0], [1, 0])
    assert (losers.vector[0, 3], winners.vector[0, 3]) == (-1, 1)
    assert losers.agent_id[0] != winners.agent_id[0]


def test_hybrid_reach_needs_its_discrete_action():
    def steer_only(env, report):
        return {name: Actions(a.continuous, 0 * a.discrete) for name, a in env.scripted_actions().items()}

    assert mean_return(make_task("task:reach-hybrid?agents=200"), steer_only, 100) == pytest.approx(
        9.78 / 3, abs=0.2
    )


def test_sort_lists_its_tiles_before_the_padding_and_is_solved_from_what_it_shows():
    def read_the_tiles(env, report):
        (steps,) = report.steps.values()
        direction, tiles = (each[~steps.done] for each in steps.observations)
        present, shown = tiles.sum(axis=2), tiles.sum(axis=1)
        assert (np.diff(present) <= 0).all() and shown.max() == 1
        counts.update(present.sum(axis=1).tolist())
        named = np.where(direction[:, 1], 5 - shown[:, ::-1].argmax(axis=1), shown.argmax(axis=1))
        return {"Sort?team=0": discrete_actions(named)}

    counts = set()

    assert mean_return(make_task("task:sort?agents=100&tiles=6"), read_the_tiles, 6) == pytest.approx(1)
    assert counts == {1, 2, 3, 4, 5, 6}


@pytest.mark.parametrize(("heeds_goal", "score"), [(True, 1), (False, 0)])
def test_goal_pays_only_an_agent_that_heeds_it(heeds_goal, score):
    def turn(env, report):
        (steps,) = report.steps.values()
        arrow, goal = (each[~steps.done] for each in steps.observations)
        turned = arrow @ [1, 1j] * 1j ** (goal.argmax(axis=1) * heeds_goal)
        return {"Goal?team=0": continuous_actions(np.c_[turned.real, turned.imag])}

    assert mean_return(make_task("task:goal?agents=10000"), turn, 8) == pytest.approx(score, abs=0.025)
