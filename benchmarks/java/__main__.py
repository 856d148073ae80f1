"""Prints the figures of docs/java.md.

Each engine is a process that takes a number of seconds on a line, calls for that long, and answers
with its median call in nanoseconds and the sum of the output. They take short turns.
"""

import argparse
import statistics
import subprocess
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.engines import load_oracle
from benchmarks.models.catalogue import MODELS
from java.tools import classes
from java.tools.toolchain import OUTPUT, ROOT, class_path, jars, java_home, run

HERE = Path(__file__).parent
WARM_UP_SECONDS = 1.5
TURN_SECONDS = {"one-node": 0.01, "mobilenetv2": 0.08}

Command = list[str | Path]
Engine = subprocess.Popen[str]


def commands(libraries: Path) -> dict[str, Command]:
    path = [classes.core(), *jars("annotations", "peer")]
    java: Command = [java_home() / "bin/java", f"-Dferrule.library.path={libraries}", "-cp"]
    java += [class_path([classes.compile_java("benchmark", [HERE], path), *path]), "Calls"]
    program = OUTPUT / "calls"
    linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lferrule"]
    run("cc", "-O2", f"-I{ROOT}/capi/include", "-o", program, HERE / "calls.c", *linking)
    return {"Java": [*java, "ferrule"], "C": [program], "ONNX Runtime": [*java, "onnxruntime"]}


def take_turn(engine: Engine, seconds: float, expected_sum: float) -> float:
    assert engine.stdin is not None and engine.stdout is not None
    print(seconds, file=engine.stdin, flush=True)
    nanoseconds, total = map(float, engine.stdout.readline().split())
    if not np.isclose(total, expected_sum, rtol=1e-3):
        raise SystemExit(f"wrong answer: {engine.args!r} gave {total}, not {expected_sum}")
    return nanoseconds


def measure(name: str, engines: dict[str, Command], threads: int, turns: int) -> None:
    path = str(MODELS[name].path())
    ((input_name, example),) = MODELS[name].inputs().items()
    feeds = {input_name: np.arange(example.size, dtype="f").reshape(example.shape) % 7 - 2}
    expected_sum = float(np.abs(load_oracle(path, 1).run(feeds)[0]).sum())
    arguments = [path, str(threads), *map(str, example.shape)]
    times: dict[str, list[float]] = {engine: [] for engine in engines}
    with ExitStack() as stack:
        processes = {}
        for engine, command in engines.items():
            pipe = subprocess.PIPE
            started = subprocess.Popen([*command, *arguments], stdin=pipe, stdout=pipe, text=True)
            processes[engine] = stack.enter_context(started)
            take_turn(started, WARM_UP_SECONDS, expected_sum)
        for _ in range(turns):
            for engine, process in processes.items():
                times[engine].append(take_turn(process, TURN_SECONDS[name], expected_sum))
    cells = [f"{statistics.median(each) / 1000:.2f}" for each in times.values()]
    cells += [f"{np.median(np.divide(times['Java'], times[x])):.3f}" for x in list(times)[1:]]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the CMake folder with the JNI glue")
    parser.add_argument("--models", nargs="+", choices=TURN_SECONDS, default=list(TURN_SECONDS))
    # With more, an engine's idle threads would spin into the next one's turn.
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=100)
    arguments = parser.parse_args()
    engines = commands(arguments.build.resolve() / "java-libraries")
    print("| Model | Java, µs | C, µs | ONNX Runtime, µs | Java / C | Java / ONNX Runtime |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in arguments.models:
        measure(name, engines, arguments.threads, arguments.turns)


if __name__ == "__main__":
    main()
