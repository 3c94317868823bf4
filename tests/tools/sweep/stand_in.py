"""A program that leaves behind what an official trainer would, and misbehaves on request.

The file `plan.json` beside the copy that runs gives its era, and what each seed does.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def install(folder, era="1.1.0", **seeds):
    """As a virtual environment holds it. `seeds` are as `seed_2="crash"`."""
    from tests.programs import write_program  # The copy that runs needs none of the tests.

    (folder / f"lib/python3/site-packages/mlagents-{era}.dist-info").mkdir(parents=True, exist_ok=True)
    program = write_program(folder / "bin" / "mlagents-learn", Path(__file__).read_text())
    (folder / "bin" / "plan.json").write_text(json.dumps({"era": era, **seeds}))
    return program


def launches(program):
    """What each launch recorded, oldest first."""
    return [json.loads(path.read_text()) for path in sorted(program.parent.glob("launch-*.json"))]


def await_launches(program, count, sweep):
    while len(launches(program)) < count and sweep.poll() is None:
        time.sleep(0.05)


def survivors(program):
    """Those of its processes and players that still run."""
    from tests.programs import is_gone

    return [pid for launch in launches(program) for pid in launch["pids"] if not is_gone(pid)]


def _save(era, run_id, step):
    old = era.startswith("0.15")
    model = Path("models" if old else "results", run_id, "Reach")
    if old:
        print(f"\tmodel_path:\t./{model}")
    events = Path("summaries", f"{run_id}_Reach") if old else model
    for path in (model / (f"model-{step}.ckpt.index" if old else f"Reach-{step}.pt"), events / "x.tfevents"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(run_id)


def _main():
    parser = argparse.ArgumentParser()
    for flag in ("config", "--seed", "--run-id", "--base-port", "--env"):
        parser.add_argument(flag)
    given, rest = parser.parse_known_args()
    program = Path(sys.argv[0])
    plan = json.loads(program.with_name("plan.json").read_text())
    action = plan.get(f"seed_{given.seed}")
    record = {**vars(given), "rest": rest, "text": Path(given.config).read_text(), "folder": str(Path.cwd())}
    record |= {"pids": [os.getpid()], "tf2": os.environ.get("TF2_BEHAVIOR")}
    if action == "wait":
        signal.signal(signal.SIGINT, lambda *_: sys.exit(_save(plan["era"], given.run_id, 5)))
        deaf = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(300)"
        record["pids"].append(subprocess.Popen([sys.executable, "-c", deaf]).pid)  # A player, never closed.
    note = program.with_name(f"launch-{time.time_ns()}-{os.getpid()}")
    note.write_text(json.dumps(record))
    note.rename(note.with_suffix(".json"))
    if action == "crash":
        sys.exit("out of cheese")
    deadline = time.monotonic() + 90
    while action == "wait" or (action == "meet" and len(launches(program)) < 2):
        if time.monotonic() > deadline:
            sys.exit("waited in vain")
        time.sleep(0.05)
    _save(plan["era"], given.run_id, 40 if action == "lose player" else 100)


if __name__ == "__main__":
    _main()
