"""The benchmark's arithmetic is right, and it gives no figure for a wrong answer."""

import json
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import report
from benchmarks.engines import load_oracle
from benchmarks.models.agreement import FLOAT32, SPEECH
from benchmarks.models.inputs import sound
from benchmarks.rounds import Outcome, add_round, run_in_process
from benchmarks.worker import Figures, Job
from benchmarks.workloads import FIRST_FIVE, WORKLOADS
from tests.support import REPOSITORY

ENGINES = ["ferrule", "onnxruntime"]
EXPECTED = np.array([1, -10], np.float32)


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FERRULE_CACHE", str(tmp_path))


def outcomes(our_ms, their_ms):
    return {
        "ferrule": Outcome([Figures(our_ms, 50, 30), Figures(999, 50, 30), Figures(0, 50, 30)]),
        "onnxruntime": Outcome([Figures(their_ms, 100, 120)]),
    }


def test_error_is_a_share_of_the_largest_output():
    assert FLOAT32.error([np.array([1.5, -10], np.float32)], [EXPECTED]) == pytest.approx(0.05)


@pytest.mark.parametrize(
    "answer",
    [[EXPECTED * np.nan], [EXPECTED[None]], [EXPECTED.astype(np.float64)], [EXPECTED] * 2],
    ids=["nan", "shape", "type", "count"],
)
def test_a_malformed_answer_never_agrees(answer):
    assert FLOAT32.error(answer, [EXPECTED]) == math.inf


def test_speech_measure_ignores_phase_but_not_pitch():
    speech = sound(24000, 24000)
    assert SPEECH.error([-np.roll(speech, 37)], [speech]) < 1
    assert SPEECH.error([sound(24000, 16000)], [speech]) > SPEECH.limit


def test_means_are_geometric_over_the_medians():
    models = {name: outcomes(1, 1) for name in FIRST_FIVE} | {"minilm": outcomes(2, 64)}
    means = report.summarise(models, ENGINES)["geometric_means"]
    assert list(means) == ["the first five"]
    wanted = {"speed": 2, "first_result": 0.5, "peak_rss": 0.25}
    assert means["the first five"]["onnxruntime"] == pytest.approx(wanted)


def test_a_failure_voids_the_ratio_and_the_mean():
    models = {name: outcomes(1, 1) for name in FIRST_FIVE}
    models["minilm"]["ferrule"].failure = "wrong answer"
    data = report.summarise(models, ENGINES)
    assert data["models"]["minilm"]["ratios"] == {}
    assert data["geometric_means"] == {}


def test_a_wrong_answer_and_a_refusal_are_failures():
    workload = WORKLOADS["one-node"]
    job = Job(load_oracle, str(workload.model.path()), workload.feeds(), 1, 0)
    expected = run_in_process(job)
    wrong, refused = Outcome(), Outcome()
    add_round(wrong, replace(job, feeds=[{"x": -job.feeds[0]["x"]}]), workload, expected)
    add_round(refused, replace(job, path="absent.onnx"), workload, expected)
    assert "wrong answer" in wrong.failure
    assert "absent.onnx" in refused.failure


def test_the_command_measures_both_engines():
    arguments = ["--models", "one-node", "--rounds", "1", "--seconds", "0.02", "--json"]
    command = [sys.executable, "-m", "benchmarks", *arguments]
    data = json.loads(subprocess.check_output(command, cwd=REPOSITORY))
    for engine in ENGINES:
        assert data["models"]["one-node"]["engines"][engine]["error"] == 0
    assert "A Python call on one node costs" in report.render(data)
