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
    (folder / f"lib/python3/site-packages/mlagents-{era}.dist-info").mkdir(parents=True, exist_ok=True)
    program = folder / "bin" / "mlagents-learn"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f"#!{sys.executable}\n{Path(__file__).read_text()}")
    program.chmod(0o755)
    (folder / "bin" / "plan.json").write_text(json.dumps({"era": era, **seeds}))
    return program


def launches(program):
    """What each launch recorded, oldest first."""
    record = program.with_name("launches.jsonl")
    return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []


def await_launches(program, count, sweep):
    while len(launches(program)) < count and sweep.poll() is None:
        time.sleep(0.05)


def survivors(program):
    """Those of its processes and players that still run."""
    pids = ",".join(str(pid) for launch in launches(program) for pid in launch["pids"])
    listing = subprocess.run(["ps", "-o", "stat=,pid=", "-p", pids], capture_output=True, text=True).stdout
    return [line for line in listing.splitlines() if not line.strip().startswith("Z")]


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
    program = Path(__file__)
    plan = json.loads(program.with_name("plan.json").read_text())
    action = plan.get(f"seed_{given.seed}")
    record = {**vars(given), "rest": rest, "text": Path(given.config).read_text(), "folder": str(Path.cwd())}
    record |= {"pids": [os.getpid()], "tf2": os.environ.get("TF2_BEHAVIOR")}
    if action == "wait":
        signal.signal(signal.SIGINT, lambda *_: sys.exit(_save(plan["era"], given.run_id, 5)))
        record["pids"].append(subprocess.Popen(["sleep", "300"]).pid)  # A player that is never closed.
    with program.with_name("launches.jsonl").open("a") as file:
        print(json.dumps(record), file=file)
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
