"""Runs the node cases of the `onnx` package, and prints the failures and the pass rate.

python -m tests.conformance.run [PATTERN ...]
"""

import argparse
import multiprocessing
import re
from pathlib import Path

from tests.conformance.cases import FORMS, check_case, load_cases

MISSES = Path(__file__).with_name("misses.txt")
SECONDS_FOR_A_CASE = 30


def read_misses(path=MISSES):
    """Returns the reason for each case that is expected to fail."""
    lines = [line for line in path.read_text().splitlines() if line and line[0] != "#"]
    return dict(line.split(": ", 1) for line in lines)


def _failure(case, forms):
    for form in forms:
        try:
            check_case(case, form)
        except Exception as error:
            return f"{form}: {type(error).__name__}: {' '.join(str(error).split())}"
    return None


def _send_failures(cases, forms, connection):
    for case in cases:
        connection.send(_failure(case, forms))


def _run_until_crash(cases, forms):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_send_failures, args=(cases, forms, sender))
    child.start()
    sender.close()
    results = []
    try:
        while len(results) < len(cases):
            if not receiver.poll(SECONDS_FOR_A_CASE):
                return [*results, "it hangs"]
            results.append(receiver.recv())
    except EOFError:
        child.join()
        results.append(f"it crashes with status {child.exitcode}")
    finally:
        child.kill()
        child.join()
        receiver.close()
    return results


def find_failures(cases, forms=FORMS):
    """Returns why each failing case fails. They run in a child, so a crash costs only one case."""
    results = []
    while len(results) < len(cases):
        results += _run_until_crash(cases[len(results) :], forms)
    return {case.name: result for case, result in zip(cases, results, strict=True) if result}


def pass_rate_text(cases, failures):
    passed = len(cases) - len(failures)
    return f"{passed} of {len(cases)} ONNX node cases pass ({passed / max(len(cases), 1):.2%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions to search names for")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--width", type=int, default=240, help="characters shown of a failure")
    arguments = parser.parse_args()
    cases = [case for case in load_cases() if re.search("|".join(arguments.patterns), case.name)]
    failures = find_failures(cases, arguments.forms)
    misses = read_misses()
    for name, failure in failures.items():
        print(name, f"listed: {misses[name]}" if name in misses else failure[: arguments.width])
    print(pass_rate_text(cases, failures))
    return int(not failures.keys() <= misses.keys())


if __name__ == "__main__":
    raise SystemExit(main())
