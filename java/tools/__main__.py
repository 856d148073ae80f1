"""Builds, packs, formats and checks the Java, Kotlin and Android parts."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from java.tools import aar, jar, lint
from java.tools.toolchain import ROOT, BuildError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="a configured CMake folder")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("steps", nargs="+", choices=["native", "jar", "aar", "format", "lint"])
    arguments = parser.parse_args()
    dist = ROOT / "dist"
    steps: dict[str, Callable[[], object]] = {
        "native": lambda: jar.build_libraries(arguments.build, arguments.jobs),
        "jar": lambda: print(*jar.publish(arguments.build, arguments.jobs, dist), sep="\n"),
        "aar": lambda: print(*aar.publish(arguments.jobs, dist), sep="\n"),
        "format": lambda: lint.format_sources(check=False),
        "lint": lint.check,
    }
    try:
        for step in arguments.steps:
            steps[step]()
    except BuildError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
