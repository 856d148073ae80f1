"""Checks Ferrule's GPU backends against ONNX Runtime, and times them beside the installed peers.

It fails if Ferrule refuses a model or gives a wrong answer.
"""

import argparse
import importlib.metadata
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.gpu.cases import HEADLINE, SEEDED, UNETS, Case, is_installed, seeded_file
from benchmarks.gpu.contest import Contest, first_results
from benchmarks.gpu.engines import ENGINES, FERRULE
from benchmarks.gpu.report import Results, render
from benchmarks.models.cache import cache_folder

PEER_PACKAGES = ("torch", "ncnn", "onnxruntime", "onnxruntime_ep_webgpu")


def parse_arguments() -> argparse.Namespace:
    installed = [name for name, engine in ENGINES.items() if all(map(is_installed, engine.modules))]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add(
        "--models", nargs="*", choices=[*SEEDED, *UNETS], default=SEEDED, help="with seeded weights"
    )
    add("--files", nargs="+", default=[], metavar="NAME=FILE", help="more, such as minilm=m.onnx")
    add("--engines", nargs="+", choices=ENGINES, default=installed)
    add("--batch", type=int, default=32, help="of the runs that stay on the device; 1 for none")
    add("--rounds", type=int, default=3)
    add("--seconds", type=float, default=0.1, help="for each engine and model in a round")
    add("--folder", type=Path, default=cache_folder() / "seeded", help="keeps the exports")
    add("--first-result", action="store_true", help="also time the first model from a cold start")
    add("--json", type=Path, help="write the results there, with the time of each node")
    return parser.parse_args()


def gather_cases(arguments: argparse.Namespace) -> list[Case]:
    folder = arguments.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as threads:
        paths = threads.map(lambda name: seeded_file(name, folder), arguments.models)
        cases = list(map(Case, arguments.models, paths))
    if arguments.batch > 1:
        cases += [
            Case(case.model, case.path, arguments.batch) for case in cases if case.model in HEADLINE
        ]
    # A guided step runs the prompt and its negative together.
    cases += [Case(case.model, case.path, 2) for case in cases if case.model == "sd15-unet"]
    for given in arguments.files:
        name, _, file = given.partition("=")
        cases.append(Case(name, Path(file).absolute()))
    return cases


def describe_setting() -> str:
    import ferrule

    gpus = dict.fromkeys(device.description for device in ferrule.devices()[1:])
    peers = [
        f"{name} {importlib.metadata.version(name)}" for name in PEER_PACKAGES if is_installed(name)
    ]
    return f"{', '.join(gpus)}, with {', '.join(peers)}"


def main() -> int:
    arguments = parse_arguments()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    cases = gather_cases(arguments)
    contest = Contest(arguments.engines, cases)
    contest.load()
    for _ in range(arguments.rounds):
        contest.time_round(arguments.seconds)
    contest.check_again()
    if arguments.json:
        contest.profile()
    contest.close()
    results = Results(describe_setting(), contest.entries)
    if arguments.first_result:
        results.first_results = first_results(cases[0])
    if arguments.json:
        arguments.json.write_text(results.to_json())
    print(render(results))
    return 0 if all(entry.agrees for entry in contest.entries if entry.engine in FERRULE) else 1


if __name__ == "__main__":
    sys.exit(main())
