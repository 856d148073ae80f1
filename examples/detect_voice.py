"""Prints when someone speaks in a recording, reading it as a stream, with Silero VAD.

Usage: python examples/detect_voice.py silero_vad.onnx RECORDING.wav
"""

import sys
import wave
from collections.abc import Iterator

import numpy as np

import ferrule

RATE = 16000
STEP = 512
OVERLAP = 64
STARTS_ABOVE = 0.5
ENDS_BELOW = 0.35


def chances_of_speech(session: ferrule.Session, recording: wave.Wave_read) -> Iterator[float]:
    state = session.create_state()
    window = np.zeros((1, OVERLAP + STEP), np.float32)
    while len(samples := np.frombuffer(recording.readframes(STEP), "<i2")) == STEP:
        window[0] = np.concatenate([window[0, -OVERLAP:], samples / 32768])
        yield session.run({"input": window, "sr": RATE}, state=state)["output"].item()


def main() -> None:
    session = ferrule.Session(sys.argv[1], state={"stateN": "state"})
    with wave.open(sys.argv[2]) as recording:
        if recording.getparams()[:3] != (1, 2, RATE):
            sys.exit("The recording must be mono, with 16 bits at 16 kHz.")
        is_speaking = False
        for index, chance in enumerate(chances_of_speech(session, recording)):
            if is_speaking != (chance > (ENDS_BELOW if is_speaking else STARTS_ABOVE)):
                is_speaking = not is_speaking
                print(f"{index * STEP / RATE:6.2f} s  speech {'starts' if is_speaking else 'ends'}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main()
    except (ferrule.Error, OSError, wave.Error) as error:
        sys.exit(str(error))
