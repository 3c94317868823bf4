"""What a launcher runs. It takes a Unity build's flags, and ignores those that it does not know."""

import argparse
import logging
import sys
from pathlib import Path

from mlagents_tf.core.errors import MlAgentsError
from mlagents_tf.envs.unity.player.client import play
from mlagents_tf.envs.unity.player.options import add_options


def main() -> int:
    parser = argparse.ArgumentParser(prog="player", add_help=False, allow_abbrev=False)
    parser.add_argument("--task", required=True)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--mlagents-port", "--port", dest="port", type=int, required=True)
    parser.add_argument("-logFile", "-logfile", dest="log_file", default="-")
    add_options(parser)
    options, _ = parser.parse_known_args()
    try:
        destination = {} if options.log_file == "-" else {"filename": options.log_file, "encoding": "utf-8"}
        logging.basicConfig(level=logging.INFO, format="%(message)s", **destination)
        play(options)
    except (MlAgentsError, OSError) as error:
        logging.error("%s", error)
        return error.exit_status if isinstance(error, MlAgentsError) else 1
    except KeyboardInterrupt:  # ML-Agents 0.13 and 0.14 share their terminal with the player.
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
