import subprocess
import sys
import wave

import numpy as np
import pytest

from benchmarks.clients.runner import run_libraries, save_audio
from tests.support import REPOSITORY, shared_model


@pytest.mark.slow
def test_the_example_finds_speech_between_two_seconds_of_silence(tmp_path):
    model = shared_model("onnx/silero-vad/silero_vad.onnx")
    save_audio(run_libraries("onnxruntime", ["piper-tts"], tmp_path)["piper-tts"], tmp_path)
    audio = np.load(tmp_path / "audio.npy")
    with wave.open(str(tmp_path / "speech.wav"), "wb") as recording:
        recording.setparams((1, 2, 16000, 0, "NONE", ""))
        recording.writeframes((audio * 32767).astype("<i2").tobytes())
    command = [sys.executable, REPOSITORY / "examples/detect_voice.py", model, "speech.wav"]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    first, last = lines[0].split(), lines[-1].split()
    assert (first[-1], last[-1]) == ("starts", "ends")
    assert float(first[0]) == pytest.approx(1, abs=0.3)
    assert float(last[0]) == pytest.approx(len(audio) / 16000 - 1, abs=0.5)
