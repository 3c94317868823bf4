"""`mlagents-tf replay`."""

import argparse
from pathlib import Path

_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", type=Path, metavar="CASE", help="the folder of a recorded case")
    parser.add_argument("--out", type=Path, help="write the result here, and do not compare with expected.h5")
    parser.add_argument(
        "--engine", choices=["feed", "compiled"], default="compiled", help="default: compiled"
    )


def run(arguments: argparse.Namespace) -> int:
    from mlagents_tf.tools.parity.cases import differences, read_case, read_datasets, write_datasets

    case = read_case(arguments.case)
    expected = {} if arguments.out else read_datasets(case.folder / "expected.h5")

    from mlagents_tf.tools.parity.replay import replay

    result = replay(case, arguments.engine)
    if arguments.out:
        write_datasets(arguments.out, result)
        print(f"Wrote {len(result)} datasets to {arguments.out}")
        return 0
    found = differences(result, expected)
    failed = [difference for difference in found if difference.excess > 1]
    for name, excess in failed[:_SHOWN]:
        print(f"{name}: {excess:.3g} times the tolerance")
    worst = max((difference.excess for difference in found), default=0)
    matching = len(found) - len(failed)
    print(f"{matching} of {len(found)} datasets match; the worst uses {worst:.1%} of its tolerance.")
    return 1 if failed else 0
