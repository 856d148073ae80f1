"""Real models agree with ONNX Runtime. benchmarks/models/agreement.py gives each measure."""

import tempfile

import numpy as np
import onnx
import pytest

import ferrule
from benchmarks.engines import load_oracle
from benchmarks.models.agreement import FLOAT32, norm_error, spectrum_error
from benchmarks.models.catalogue import MODELS
from tests.support import run_ferrule
from tests.support.paths import path_or_skip
from tests.support.stages import cut_open, with_outputs

THREADS = 2
SHARED = ["ultraface", "fastestdet", "silero-vad", "mnist", "squeezenet-fp16", "basic-pitch"]
DOWNLOADED = [name for name in MODELS if name not in [*SHARED, "one-node"]]

TEXT_SIZES = [
    {"batch": 1, "length": 1},
    {"batch": 3, "length": 17},
    {"batch": 2, "length": 64},
    {"batch": 8, "length": 5},
    {"batch": 3, "length": 17},
]
IMAGE_SIZES = [{"batch": 3, "height": 97, "width": 130}, {"height": 32, "width": 32}]
# One session runs the model's usual input, and then each of these.
OTHER_SIZES = {
    "resnet50": IMAGE_SIZES,
    "mobilenetv2": IMAGE_SIZES,
    "vit-base": [{"batch": 2}],
    "bert-base": TEXT_SIZES,
    "gpt2": TEXT_SIZES,
    "minilm": [*TEXT_SIZES, {"length": 512}],
    "minilm-quantised": TEXT_SIZES,
    "ddpm-unet": [{"batch": 3}],
    "whisper-tiny-decoder": [{"batch": 2, "length": 7}, {"length": 1}],
    "piper": [{"length": 15}],
    "silero-vad": [{"batch": 3}, {"rate": 8000}],
}


def with_real_edge_bins(model):
    """Zeroes the imaginary parts of the first and last bin of each one-sided STFT of even length.

    They are zero by definition. ONNX Runtime leaves rounding noise there, whose sign decides
    whether Kokoro takes a phase as pi or as -pi; that alone moves its bands by 5 dB.
    """
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for index, stft in reversed(list(enumerate(model.graph.node))):
        if stft.op_type == "STFT":
            (length,) = constants[stft.input[2]].dims
            mask = np.ones((length // 2 + 1, 2), np.float32)
            mask[[0, -1], 1] = 0
            (name,) = stft.output
            stft.output[0] = f"{name}:noisy"
            model.graph.initializer.append(onnx.numpy_helper.from_array(mask, f"{name}:mask"))
            model.graph.node.insert(
                index + 1, onnx.helper.make_node("Mul", [f"{name}:noisy", f"{name}:mask"], [name])
            )
    return model


def open_both(name, **options):
    path = path_or_skip(MODELS[name].path)
    session = ferrule.Session(path, threads=THREADS, **options)
    if MODELS[name].agreement.measure is not spectrum_error:
        return session, load_oracle(str(path), THREADS)
    with tempfile.NamedTemporaryFile(suffix=".onnx") as exact:
        onnx.save(with_real_edge_bins(onnx.load(path)), exact.name)
        return session, load_oracle(exact.name, THREADS)


def assert_agree(agreement, actual, expected, label):
    error = agreement.error(list(actual), list(expected))
    shapes = [array.shape for array in actual], [array.shape for array in expected]
    assert error <= agreement.limit, f"{label}: {agreement.measure.__name__}; shapes {shapes}"


@pytest.mark.parametrize("optimize", [True, False], ids=["rewritten", "plain"])
@pytest.mark.parametrize(
    "name", [*SHARED, *(pytest.param(name, marks=pytest.mark.slow) for name in DOWNLOADED)]
)
def test_model_agrees_as_its_sizes_change(name, optimize):
    model = MODELS[name]
    session, oracle = open_both(name, optimize=optimize)
    for sizes in [{}, *OTHER_SIZES.get(name, [])]:
        feeds = model.inputs(**sizes)
        assert_agree(model.agreement, session.run(feeds).values(), oracle.run(feeds), sizes)


def test_voice_detector_agrees_while_its_state_is_carried():
    session, oracle = open_both("silero-vad")
    ours = theirs = MODELS["silero-vad"].inputs()
    for step in range(20):
        actual, expected = list(session.run(ours).values()), oracle.run(theirs)
        assert_agree(FLOAT32, actual, expected, f"step {step}")
        window = np.roll(ours["input"], 100)
        ours = ours | {"input": window, "state": actual[1]}
        theirs = theirs | {"input": window, "state": expected[1]}


@pytest.mark.slow
def test_quantised_minilm_is_as_near_the_float_model_as_the_reference_is():
    feeds = MODELS["minilm"].inputs(batch=4, length=48)
    (exact,) = load_oracle(str(MODELS["minilm"].path()), THREADS).run(feeds)
    session, oracle = open_both("minilm-quantised")
    (ours,), (theirs,) = session.run(feeds).values(), oracle.run(feeds)
    assert norm_error(ours, exact) <= 1.15 * norm_error(theirs, exact)


def sensitive_values(graph):
    """Names the values that are about to be quantised or rounded, or taken as a phase."""
    names = []
    for node in graph.node:
        rounds = node.op_type in ("DynamicQuantizeLinear", "DynamicQuantizeLSTM", "Round", "Floor")
        oscillator = node.op_type == "Sin" and "m_source" in node.name
        if rounds or oscillator:
            names.append(node.input[0])
        elif node.op_type == "STFT":
            names.append(node.output[0])
    computed = {name for node in graph.node for name in node.output}
    return [name for name in dict.fromkeys(names) if name in computed]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("minilm-quantised", {"batch": 2, "length": 33}),
        ("kokoro", {"style_scale": 0.02}),
        ("kokoro-quantised", {"style_scale": 0.02}),
    ],
)
def test_every_stage_of_a_chaotic_model_agrees_closely(name, sizes, tmp_path):
    model, feeds = onnx.load(MODELS[name].path()), MODELS[name].inputs(**sizes)
    cuts = sensitive_values(model.graph)
    probed = with_outputs(model, cuts)
    onnx.save(probed, tmp_path / "probed.onnx")
    expected = load_oracle(str(tmp_path / "probed.onnx"), THREADS).run(feeds)
    (tmp_path / "probed.onnx").unlink()

    staged, stage_feeds = cut_open(model, dict(zip(cuts, expected[-len(cuts) :], strict=True)))
    actual = run_ferrule(staged, feeds | stage_feeds, threads=THREADS)
    for output, ours, theirs in zip(probed.graph.output, actual, expected, strict=True):
        assert_agree(FLOAT32, [ours], [theirs], output.name)
