"""Libraries that were written for ONNX Runtime give its results on `ferrule.ort`."""

import numpy as np
import pytest

from benchmarks.clients.runner import run_libraries, save_audio

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    theirs = run_libraries("onnxruntime", ["fastembed", "piper-tts"], folder)
    save_audio(theirs["piper-tts"], folder)
    theirs |= run_libraries("onnxruntime", ["silero-vad"], folder)
    return theirs, run_libraries("ferrule", ["fastembed", "piper-tts", "silero-vad"], folder)


@pytest.mark.parametrize(
    ("library", "tolerance"), [("fastembed", 1e-5), ("piper-tts", 1e-3), ("silero-vad", 1e-4)]
)
def test_a_library_gives_the_same_result(results, library, tolerance):
    theirs, ours = results
    np.testing.assert_allclose(ours[library], theirs[library], rtol=0, atol=tolerance, strict=True)


def test_the_detector_hears_the_speech_and_not_the_silence(results):
    chances = results[1]["silero-vad"][0]
    assert chances[:20].max() < 0.2
    assert np.median(chances[40:-40]) > 0.9


def test_onnx_runtime_is_never_loaded(results):
    theirs, ours = results
    assert theirs["loaded onnxruntime"]
    assert not ours["loaded onnxruntime"]
