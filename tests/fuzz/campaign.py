"""Runs a fuzzer for a while, goes on past its findings, and fails if there were any.

The seeds are dealt into shards that take turns, so that every operator gets its share of the time
and starting again after a finding is cheap. Each shard keeps what the fuzzer adds to it.
"""

import argparse
import itertools
import os
import random
import re
import subprocess
import sys
from pathlib import Path

SHARD_COUNT = 96
RUNS_PER_TURN = 3000
FLAGS = [
    "-max_len=8192",
    "-timeout=60",
    "-rss_limit_mb=3000",
    "-print_final_stats=1",
    "-print_funcs=0",
]


def deal(seeds, folder):
    shards = [folder / str(index) for index in range(SHARD_COUNT)]
    for shard in shards:
        shard.mkdir(parents=True, exist_ok=True)
    for seed in seeds.iterdir():
        (shards[int(seed.name, 16) % SHARD_COUNT] / seed.name).write_bytes(seed.read_bytes())
    return random.sample(shards, len(shards))


def take_turn(fuzzer, shard, findings, seconds):
    """Returns the number of inputs that were tried, and whether the last one did harm."""
    limits = [f"-runs={RUNS_PER_TURN}", f"-max_total_time={seconds}"]
    command = [fuzzer, *FLAGS, *limits, f"-artifact_prefix={findings}/", shard]
    result = subprocess.run(command, capture_output=True)
    log = result.stderr.decode(errors="replace")
    if result.returncode != 0:
        written = re.search(r"Test unit written to (\S+)\n(?!.*Test unit written)", log, re.DOTALL)
        report = Path(f"{written[1] if written else findings / shard.name}.log")
        report.write_text(log)
        print(report, *re.findall(r"SUMMARY: .*", log), flush=True)
    tried = re.search(r"number_of_executed_units: (\d+)", log)
    return int(tried[1]) if tried else 0, result.returncode != 0


def seconds_fuzzed():
    """In CPU time, so that a busy machine gets as much done."""
    used = os.times()
    return used.children_user + used.children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=Path)
    parser.add_argument("folder", type=Path, help="has seeds/, and gets corpus/ and findings/")
    parser.add_argument("--minutes", type=float, default=20)
    arguments = parser.parse_args()
    findings = arguments.folder / "findings"
    findings.mkdir(exist_ok=True)
    shards = deal(arguments.folder / "seeds", arguments.folder / "corpus" / arguments.fuzzer.name)
    tried = harmful = 0
    for shard in itertools.cycle(shards):
        seconds = round(60 * arguments.minutes - seconds_fuzzed())
        if seconds <= 0:
            break
        count, did_harm = take_turn(arguments.fuzzer, shard, findings, seconds)
        tried += count
        harmful += did_harm
    name = arguments.fuzzer.name
    print(f"{name}: {tried} inputs and {harmful} findings in {seconds_fuzzed():.0f} s of CPU")
    return int(harmful > 0)


if __name__ == "__main__":
    sys.exit(main())
