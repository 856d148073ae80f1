"""Measures Ferrule beside its peers. Fails if Ferrule gives a wrong answer, or none."""

import argparse
import json
import platform
import re
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks import report
from benchmarks.engines import ENGINES, PEERS, SUBJECT
from benchmarks.models.sources import ModelUnavailableError
from benchmarks.rounds import Settings, compare
from benchmarks.workloads import DEFAULT, WORKLOADS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    models_help = f"any of: {', '.join(WORKLOADS)}"
    add("--models", nargs="+", choices=WORKLOADS, default=DEFAULT, metavar="NAME", help=models_help)
    add("--engines", nargs="+", choices=ENGINES, default=[SUBJECT, *PEERS])
    add("--precision", choices=["fp32", "bf16", "fast"], default="fp32", help="for Ferrule alone")
    add("--threads", type=int, default=2, help="for each engine (default: 2)")
    add("--rounds", type=int, default=3, help="processes for each engine and model (default: 3)")
    add("--seconds", type=float, default=0.3, help="of timing in each process (default: 0.3)")
    add("--json", action="store_true", help="print JSON instead of tables")
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds, arguments.seconds) <= 0:
        parser.error("--threads, --rounds and --seconds must be above zero")
    return arguments


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()


def main() -> int:
    arguments = parse_arguments()
    engines = list(dict.fromkeys(arguments.engines))
    settings = Settings(
        engines, arguments.threads, arguments.rounds, arguments.seconds, arguments.precision
    )
    outcomes, skipped = {}, {}
    for name in arguments.models:
        print(f"Measuring {name}", file=sys.stderr)
        try:
            outcomes[name] = compare(WORKLOADS[name], settings)
        except ModelUnavailableError as error:
            skipped[name] = str(error)
    data = {"cpu": cpu_name(), "settings": asdict(settings), "skipped": skipped}
    data |= report.summarise(outcomes, engines)
    print(json.dumps(data, indent=2) if arguments.json else report.render(data))
    return int(any(SUBJECT in each and each[SUBJECT].failure for each in outcomes.values()))


if __name__ == "__main__":
    sys.exit(main())
