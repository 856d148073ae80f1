"""What the system sees of a session: resident memory and threads. Each case has its own process."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import pytest

MIB = 1 << 20
OPENING = """
import os, threading, time
from pathlib import Path
import ferrule
from benchmarks.memory_cases import *
"""


def outcome(script):
    """Returns the value that the script prints. Nothing else may be printed."""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", OPENING + script]
    root = Path(__file__).parents[2]
    paths = [str(Path(entry).resolve()) for entry in sys.path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(root), *paths])}
    result = subprocess.run(command, capture_output=True, text=True, timeout=240, env=environment)
    assert (result.returncode, result.stderr) == (0, "")
    return ast.literal_eval(result.stdout)


def test_a_trim_undoes_a_huge_batch():
    before, during, after = outcome("print(resident_around_a_huge_batch())")
    assert during > before + 100 * MIB
    assert after <= before + 8 * MIB


@pytest.mark.parametrize("count", [500, pytest.param(5000, marks=pytest.mark.slow)])
def test_memory_levels_off_over_many_image_sizes(count):
    marks = outcome(f"print(resident_over_image_sizes({count}))")
    assert marks[-1] <= marks[1] + 2 * MIB


@pytest.mark.parametrize("count", [1, 2])
def test_threads_follow_the_affinity_and_then_sleep(count):
    cpus = set(sorted(os.sched_getaffinity(0))[-count:])
    threads, masks, woke = outcome(f"""
os.sched_setaffinity(0, {cpus})
others = set(os.listdir("/proc/self/task"))
session = ferrule.Session(image_network())
session.run(image(4, 64, 64))
workers = set(os.listdir("/proc/self/task")) - others
def states():
    return [Path(f"/proc/self/task/{{worker}}/status").read_text() for worker in workers]
while not all("(sleeping)" in state for state in states()):
    time.sleep(0.01)
def switches():
    return [state.partition("voluntary_ctxt_switches")[2] for state in states()]
time.sleep(0.05)
before = switches()
time.sleep(0.2)
masks = [os.sched_getaffinity(int(each)) for each in workers]
print((session.threads, masks, switches() != before))
""")
    assert (threads, masks, woke) == (len(cpus), [cpus] * (len(cpus) - 1), False)


def test_a_child_gives_the_same_answer_with_workers_of_its_own():
    failures = outcome("""
session = ferrule.Session(image_network(), threads=2)
feeds = image(2, 48, 48)
expected = session.run(feeds)["y"]
stop = threading.Event()
def keep_running():
    while not stop.is_set():
        session.run(feeds)
threading.Thread(target=keep_running).start()
failures = 0
for _ in range(10):
    if os.fork() == 0:
        same = np.array_equal(session.run(feeds)["y"], expected)
        os._exit(not same or len(os.listdir("/proc/self/task")) != 2)
    failures += os.wait()[1] != 0
stop.set()
print(failures)
""")
    assert failures == 0
