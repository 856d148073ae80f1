"""The benchmark's arithmetic is right, and it gives no figure for a wrong answer."""

import json
import math
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import page, report
from benchmarks.engines import load_oracle
from benchmarks.models.agreement import FLOAT32, LOW_PRECISION, SPEECH
from benchmarks.models.inputs import sound
from benchmarks.process import answers_of
from benchmarks.rounds import Entrant, Figures, Outcome, play_round
from benchmarks.worker import Job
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
    job = Job(load_oracle, str(workload.model.path()), workload.feeds(), 1)
    jobs = [replace(job, feeds=[{"x": -job.feeds[0]["x"]}]), replace(job, path="absent.onnx")]
    entrants = [Entrant(each, FLOAT32, Outcome()) for each in jobs]
    play_round(entrants, 2, 0.01, answers_of(job))
    wrong, refused = (each.outcome for each in entrants)
    assert "wrong answer" in wrong.failure
    assert "absent.onnx" in refused.failure


def test_the_command_measures_both_engines():
    arguments = ["--models", "one-node", "--rounds", "1", "--seconds", "0.02", "--json"]
    command = [sys.executable, "-m", "benchmarks", *arguments, "--engines", *ENGINES]
    data = json.loads(subprocess.check_output(command, cwd=REPOSITORY))
    for engine in ENGINES:
        assert data["models"]["one-node"]["engines"][engine]["error"] == 0
    assert "A Python call on one node costs" in report.render(data)


def test_low_precision_is_measured_by_the_cosine():
    turned = [np.array([1, 1], np.float32)]
    assert LOW_PRECISION.error(turned, [np.array([3, 0], np.float32)]) == pytest.approx(
        1 - 0.5**0.5
    )


def test_the_page_compares_with_each_models_fastest_right_peer(tmp_path):
    others = {
        "openvino": Outcome([Figures(1, 1, 1)]),
        "mnn": Outcome([Figures(0.1, 1, 1)], failure="wrong answer"),
        "ferrule-builtin": Outcome([Figures(0.5, 1, 1)]),
    }
    models = {"minilm": outcomes(2, 8) | others, "resnet50": outcomes(2, 6)}
    settings = {"engines": [*ENGINES, *others], "threads": 2, "rounds": 1, "precision": "fp32"}
    data = {"cpu": "x", "settings": settings, "skipped": {}}
    data |= report.summarise(models, settings["engines"])
    path = tmp_path / "page.md"
    path.write_text(f"above\n{page.START}\nstale\n{page.END}\nbelow")
    page.fill(path, data)
    text = path.read_text()
    assert "| resnet50 | 2.00 | 6.00 | - | - | - | 3.00x | - | 3.00x |" in text
    assert "openvino wins on minilm, by 2.00x." in text
    assert (text[:5], "stale" in text, text[-5:]) == ("above", False, "below")
    labels = [element.text for element in ElementTree.parse(tmp_path / page.PLOT).iter()]
    assert {"0.50x openvino", "3.00x onnxruntime"} <= set(labels)
