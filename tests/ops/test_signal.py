"""Fourier transforms, windows and the mel filter bank."""

import numpy as np
import pytest
from onnx import TensorProto

import ferrule
from tests.support import check_node, random, run_node


def joined(x):
    return x[..., 0].astype(np.complex128) + (1j * x[..., 1] if x.shape[-1] == 2 else 0)


def parts(z, dtype=np.float32):
    return np.stack([z.real, z.imag], axis=-1).astype(dtype)


@pytest.mark.parametrize("length", [1, 2, 3, 8, 17, 20, 143, 400, 512, 1009, 2 * 3 * 7 * 19])
@pytest.mark.parametrize("inverse", [0, 1])
def test_dft_of_any_length(length, inverse):
    x = random(2, length, 2, dtype=np.float64)
    expected = (np.fft.ifft if inverse else np.fft.fft)(joined(x))
    check_node("DFT", [x], inverse=inverse, expected=parts(expected, np.float64))


def test_dft_of_a_large_prime_length():
    x = random(1, 100_003, 1, dtype=np.float64)
    np.testing.assert_allclose(joined(run_node("DFT", [x])[0]), np.fft.fft(joined(x)), atol=1e-9)


@pytest.mark.parametrize("length", [None, 3, 9])
@pytest.mark.parametrize("axis", [0, 1, -2])
def test_one_sided_dft_cuts_or_pads_any_axis(length, axis):
    x = random(4, 5, 6, 1)
    expected = np.fft.rfft(joined(x).real, length, axis % 4)
    check_node("DFT", [x, length, axis], onesided=1, expected=parts(expected))


@pytest.mark.parametrize("length", [None, 4, 9, 14])
def test_one_sided_inverse_gives_a_real_signal(length):
    x = random(2, 5, 2)
    expected = np.fft.irfft(joined(x), length)[..., None].astype(np.float32)
    check_node("DFT", [x, length], onesided=1, inverse=1, expected=expected)


@pytest.mark.parametrize("attributes", [{}, {"axis": 2}])
def test_the_first_dft_takes_its_axis_as_an_attribute(attributes):
    check_node("DFT", [random(2, 4, 3, 1)], opset=17, **attributes)


@pytest.mark.parametrize("length", [20, 34])
def test_the_first_and_the_middle_bin_of_a_real_signal_are_exactly_real(length):
    (y,) = run_node("DFT", [random(50, length, 1)])
    assert not y[:, [0, length // 2], 1].any()


def test_dft_of_nothing():
    check_node("DFT", [random(0, 4, 1)], expected=random(0, 4, 2))
    check_node("DFT", [random(2, 0, 1), 3], expected=np.zeros((2, 3, 2), np.float32))


@pytest.mark.parametrize(("tail", "onesided"), [((), 1), ((1,), 1), ((1,), 0), ((2,), 0)])
@pytest.mark.parametrize(("windowed", "length"), [(True, None), (True, 20), (False, 20)])
def test_stft(tail, onesided, windowed, length):
    x = random(2, 64, *tail)
    window = random(20) if windowed else None
    signal = joined(x if tail else x[..., None])
    frames = np.lib.stride_tricks.sliding_window_view(signal, 20, axis=1)[:, ::5]
    spectra = np.fft.fft(frames * (window if windowed else 1))[..., : 11 if onesided else 20]
    check_node("STFT", [x, 5, window, length], onesided=onesided, expected=parts(spectra))


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
def test_windows(op, periodic):
    check_node(op, [np.int32(11)], periodic=periodic)


def test_a_symmetric_window_of_one_sample_is_one():
    check_node("HannWindow", [1], periodic=0, output_datatype=11, expected=np.hanning(1))


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT, TensorProto.DOUBLE])
@pytest.mark.parametrize(("bands", "length"), [(8, 16), (80, 400), (40, 511)])
def test_mel_weights(bands, length, dtype):
    check_node("MelWeightMatrix", [bands, length, 16000, 20.0, 7600.0], output_datatype=dtype)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("DFT", [random(4, 3)], {}, "1 .real. or 2"),
        ("DFT", [random(4, 2)], {"onesided": 1}, "one-sided"),
        ("DFT", [random(4, 1), 0], {}, "dft_length"),
        ("DFT", [random(4, 1), None, -1], {}, "imaginary"),
        ("DFT", [random(1, 2)], {"onesided": 1, "inverse": 1}, "too short"),
        ("STFT", [random(1, 8, 1), 0, None, 4], {}, "frame_step"),
        ("STFT", [random(1, 8, 1), 2, None, 9], {}, "no frame of 9"),
        ("STFT", [random(1, 8, 1), 2, random(3), 4], {}, "window"),
        ("HannWindow", [-1], {}, "size"),
        ("MelWeightMatrix", [8, 16, 8000, 0.0, 6000.0], {}, "half the sample rate"),
        ("MelWeightMatrix", [8, 16, 8000, np.float32("nan"), 10.0], {}, "edges"),
    ],
)
def test_refuses(op, inputs, attributes, message):
    with pytest.raises(ferrule.Error, match=message):
        run_node(op, inputs, **attributes)
