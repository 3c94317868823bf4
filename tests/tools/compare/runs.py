"""Write the logs that trainers of each era leave behind."""

import numpy as np
from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

REWARD = "Environment/Cumulative Reward"


def write_events(folder, rewards, *, started=1000, seconds=10, text=(), others=None):
    """`rewards` and each of `others` map steps to values. Summaries come `seconds` apart."""
    folder.mkdir(parents=True, exist_ok=True)
    events = [event_pb2.Event(wall_time=started, file_version="brain.Event:2")]
    if text:
        events.append(event_pb2.Event(wall_time=started))
        events[-1].summary.value.add(tag="Hyperparameters").tensor.string_val.extend(c.encode() for c in text)
    for index, (step, reward) in enumerate(rewards.items(), 1):
        events.append(event_pb2.Event(wall_time=started + index * seconds, step=step))
        events[-1].summary.value.add(tag=REWARD, simple_value=reward)
        for tag, values in (others or {}).items():
            events[-1].summary.value.add(tag=tag, simple_value=values[step])
    path = folder / f"events.out.tfevents.{started}.host"
    with path.open("wb") as file:
        for event in events:
            RecordWriter(file).write(event.SerializeToString())
    return path


def table(**settings):
    """The `Hyperparameters` cells of 0.16 and earlier."""
    return [str(cell) for item in settings.items() for cell in item]


def table_of_0_13(**settings):
    return table(summary_path="run_Ball", model_path="./models/run-0/Ball", summary_freq=1000, **settings)


def learning(final, steps=10_000):
    """A straight rise from 0 that levels off at `final` halfway."""
    return {int(step): final * min(2 * step / steps, 1) for step in np.linspace(0, steps, 11)[1:]}


def write_sweep(folder, finals, behavior="Reach", **options):
    for seed, final in enumerate(finals, 1):
        (folder / f"seed-{seed}" / "run_logs").mkdir(parents=True, exist_ok=True)
        write_events(folder / f"seed-{seed}" / behavior, learning(final), **options)
    return folder
