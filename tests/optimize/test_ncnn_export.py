"""ncnn models, written as ONNX for ONNX Runtime and as .param for ncnn itself."""

import onnx
import pytest

import ferrule
from tests.support.ncnn.cases import CASES
from tests.support.ncnn.nets import Net, assert_same_outputs, layer, plain, run_ncnn, tagged
from tests.support.optimizing import run_onnxruntime

IMAGE = (4, 6, 6)


def forms():
    """Only the first case of each layer is quick."""
    firsts = {name.partition("-")[0]: name for name in reversed(CASES)}.values()
    for name in CASES:
        yield pytest.param(name, True, marks=[pytest.mark.slow] * (name not in firsts))
        yield pytest.param(name, False, marks=pytest.mark.slow)


@pytest.mark.parametrize(("name", "declare"), list(forms()))
def test_a_layer_means_the_same_in_both_exports(name, declare, tmp_path):
    net = CASES[name]
    feeds = net.feeds()
    source, exported, param = net.save(tmp_path, declare), tmp_path / "o.onnx", tmp_path / "o.param"
    expected = run_ncnn(source, feeds)
    ferrule.optimize(source, exported, inputs=feeds, threads=1)
    onnx.checker.check_model(exported, full_check=True)
    assert_same_outputs(run_onnxruntime(exported, feeds), expected, net.tolerance)
    ferrule.optimize(source, param, inputs=feeds, threads=1)
    assert_same_outputs(run_ncnn(param, feeds), expected, net.tolerance)


def chain(shape, *steps):
    """Each step is a layer's type and parameters, followed by its weights."""
    lines = []
    for index, (text, *_) in enumerate(steps):
        kind, _, parameters = text.partition(" ")
        lines.append(f"{kind} layer{index} 1 1 b{index} b{index + 1} {parameters}")
    return Net({"b0": shape}, lines, b"".join(part for _, *parts in steps for part in parts))


def layers_after_optimising(net, folder, tolerance=2e-4, **settings):
    source, path = net.save(folder), folder / "out.param"
    ferrule.optimize(source, path, threads=1, **settings)
    assert_same_outputs(run_ncnn(path, net.feeds()), run_ncnn(source, net.feeds()), tolerance)
    return [line.split()[0] for line in path.read_text().splitlines()[3:]]


BATCH_NORM = ("BatchNorm 0=4 1=1e-3", plain(8), plain(4, 0.5, 2), plain(4))
CONVOLUTION = ("Convolution 0=4 1=3 6=144", tagged(144))
PRODUCTS = [
    (IMAGE, CONVOLUTION),
    (IMAGE, ("Convolution 0=4 1=1 5=1 6=16", tagged(16, "fp16"), plain(4))),
    (IMAGE, ("ConvolutionDepthWise 0=4 1=3 6=36 7=4", tagged(36, "table"))),
    (IMAGE, ("Deconvolution 0=4 1=2 3=2 6=64", tagged(64))),
    (IMAGE, ("DeconvolutionDepthWise 0=4 1=2 5=1 6=32 7=2", tagged(32), plain(4))),
    (IMAGE, ("InnerProduct 0=4 2=576", tagged(576))),
    ((4, 9), ("Convolution1D 0=4 1=3 6=48", tagged(48))),
]
ACTIVATIONS = [
    "ReLU",
    "ReLU 0=0.1",
    "Clip 0=0.0 1=6e-1",
    "Clip 0=-0.1",
    "Sigmoid",
    "Mish",
    "HardSwish",
]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("shape", "product"), PRODUCTS, ids=[each[1][0] for each in PRODUCTS])
def test_norms_and_activations_are_folded_in(shape, product, activation, tmp_path):
    steps = [BATCH_NORM, ("Scale 0=4 1=1", plain(8)), ("Dropout 0=0.5",), (activation,), ("Noop",)]
    net = chain(shape, product, *steps)
    assert layers_after_optimising(net, tmp_path) == [product[0].split()[0]]


NEAR_MISSES = {
    "a norm after an activation": chain(
        IMAGE, ("Convolution 0=4 1=1 6=16 9=1", tagged(16)), BATCH_NORM
    ),
    "a second activation": chain(IMAGE, ("Convolution 0=4 1=1 6=16 9=4", tagged(16)), ("ReLU",)),
    "a norm of rows": chain((4, 5), ("InnerProduct 0=4 2=20", tagged(20)), BATCH_NORM),
    "int8 weights": chain(
        IMAGE, ("Convolution 0=4 1=1 6=16 8=2", tagged(16, "int8"), plain(5, 50, 60)), BATCH_NORM
    ),
    "a second reader": Net(
        {"x": IMAGE},
        ["Convolution c 1 1 x p 0=4 1=1 6=16", "Split s 1 2 p a b", "ReLU r 1 1 a y"],
        tagged(16),
    ),
}


@pytest.mark.parametrize("net", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_what_cannot_be_folded_stays(net, tmp_path):
    assert layers_after_optimising(net, tmp_path) == [line.split()[0] for line in net.lines]


def test_halves_are_stored_on_request(tmp_path):
    net = chain(IMAGE, CONVOLUTION, BATCH_NORM)
    layers_after_optimising(net, tmp_path, 2e-3, fp16=True)
    assert (tmp_path / "out.bin").read_bytes()[:4] == tagged(1, "fp16")[:4]
    assert (tmp_path / "out.bin").stat().st_size == 4 + 144 * 2 + 4 * 4
    layers_after_optimising(net, tmp_path, fp16=True, max_error=1e-5)
    assert (tmp_path / "out.bin").stat().st_size == 4 + 144 * 4 + 4 * 4


def test_a_shape_with_a_batch_axis_gets_its_correction(tmp_path):
    source = chain(IMAGE, CONVOLUTION).save(tmp_path, declare=False)
    with pytest.raises(ferrule.InputError, match="no batch axis, so write 4x8x9"):
        ferrule.optimize(source, tmp_path / "out.param", shapes={"b0": [1, 4, 8, 9]})
    ferrule.optimize(source, tmp_path / "out.param", shapes={"b0": [4, 8, 9]})
    assert "Input b0 0 1 b0 0=9 1=8 2=4\n" in (tmp_path / "out.param").read_text()


def test_a_model_may_replace_itself_but_not_lose_its_weights(tmp_path):
    net = chain(IMAGE, CONVOLUTION, BATCH_NORM)
    source = net.save(tmp_path)
    expected = run_ncnn(source, net.feeds())
    with pytest.raises(ferrule.ArgumentError, match=r"net\.bin.*part of the source"):
        ferrule.optimize(source.rename(tmp_path / "net.txt"), source)
    ferrule.optimize((tmp_path / "net.txt").rename(source), source)
    assert_same_outputs(run_ncnn(source, net.feeds()), expected)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.bin", "net.param"]


def test_an_unknown_layer_passes_through_unless_it_has_weights(tmp_path):
    net = chain(IMAGE, ("Shift 0=1.5 -23301=2,1,2",), CONVOLUTION, ("ReLU",))
    ferrule.optimize(net.save(tmp_path), tmp_path / "out.param")
    lines = (tmp_path / "out.param").read_text().splitlines()
    assert (len(lines), lines[3]) == (5, net.lines[0])
    weighted = chain(IMAGE, ("Shift", plain(3)), CONVOLUTION)
    last = layer("Shift", "", IMAGE, weights=[plain(3)])
    for source, name in [(net, "no.onnx"), (weighted, "no.param"), (last, "no.param")]:
        with pytest.raises(ferrule.UnsupportedError, match="unknown operator Shift"):
            ferrule.optimize(source.save(tmp_path), tmp_path / name)
