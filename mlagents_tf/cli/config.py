"""`mlagents-tf config`: print what a config of any era resolves to, or write it in today's form."""

import argparse
import dataclasses
import json
import logging
import sys
from pathlib import Path

from mlagents_tf.core.errors import InputError
from mlagents_tf.core.files import write_text
from mlagents_tf.core.names import split_team

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="PATH", help="a flat or `behaviors:` config; or a run, summary folder or event file"
    )
    parser.add_argument("--behavior", metavar="NAME", help="only the settings that this behavior would get")
    parser.add_argument("--curriculum", metavar="PATH", help="a curriculum file, or a folder of them")
    parser.add_argument("--sampler", metavar="PATH", help="a sampler file")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting; may be repeated"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of YAML")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the result to a new config file")
    parser.add_argument("--force", action="store_true", help="let --out replace a file")


def run(arguments: argparse.Namespace) -> int:
    from mlagents_tf.config.dump import as_yaml, dump_config
    from mlagents_tf.config.load import load_config

    if arguments.out and arguments.out.is_dir():
        raise InputError(f"--out {arguments.out}: is a folder. Name a file.")
    if arguments.out and arguments.out.exists() and not arguments.force:
        raise InputError(f"--out {arguments.out}: exists. Name a new file, or add --force to replace it.")
    path, files = Path(arguments.file), {"curriculum": arguments.curriculum, "sampler": arguments.sampler}
    if path.is_dir() or "tfevents" in path.name:
        from mlagents_tf.tools.recorded_config import recorded_config

        config = recorded_config(path, arguments.set)
        lessons = load_config(**files).environment_parameters
        config = dataclasses.replace(config, environment_parameters=lessons | config.environment_parameters)
    else:
        config = load_config(arguments.file, overrides=arguments.set, **files)
    if arguments.behavior is None:
        config.check_all()
        document = dump_config(config)
    else:
        name, _ = split_team(arguments.behavior)
        config.for_behavior(name)
        if not config.has_section(name):
            logger.warning("%s has no section for %s, so these are its defaults.", config.source, name)
        document = dump_config(config, [name])
    if arguments.out:
        write_text(arguments.out, as_yaml(document))
        logger.info("Wrote %s.", arguments.out)
    if arguments.json:
        print(json.dumps(document, indent=2, allow_nan=False))
    elif not arguments.out:
        print(as_yaml(document, unicode=(sys.stdout.encoding or "").lower() == "utf-8"), end="")
    return 0
