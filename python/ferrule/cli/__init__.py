"""The `ferrule` command. Each subcommand is a module with `add_arguments`, `execute` and `show`."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from types import ModuleType
from typing import Any

import ferrule
from ferrule.cli import bench, devices, imagine, inspect, optimize, run
from ferrule.cli.text import printable

COMMANDS: dict[str, ModuleType] = {
    "run": run,
    "inspect": inspect,
    "bench": bench,
    "optimize": optimize,
    "devices": devices,
    "imagine": imagine,
}
EXIT_FAILED = 1
EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
    command = COMMANDS[arguments.command]
    try:
        result = command.execute(arguments)
        text = json.dumps(result, indent=2) if arguments.json else "\n".join(command.show(result))
        print(printable(text), flush=True)
    except BrokenPipeError:
        # Python would flush again at exit, and report the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ferrule.Error, OSError, MemoryError) as error:
        print(printable(f"ferrule: {error}"), file=sys.stderr)
        if arguments.json:
            print(json.dumps({"error": describe_error(error)}, indent=2))
        return EXIT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return 0


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="ferrule", description="Runs ONNX models.")
    parser.add_argument("--version", action="version", version=f"ferrule {ferrule.__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(command=name)
        command.add_arguments(subparser)
        subparser.add_argument("--json", action="store_true", help="print JSON")
    if argv and argv[0] in COMMANDS:
        # Lets NAME=FILE come after an option too, which a parser with subcommands cannot.
        return subparsers.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)


def describe_error(error: BaseException) -> dict[str, Any]:
    description = {"type": type(error).__name__, "message": str(error), **vars(error)}
    if "problems" in description:
        description["problems"] = [asdict(problem) for problem in description["problems"]]
    return description
