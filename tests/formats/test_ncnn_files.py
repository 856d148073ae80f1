"""ncnn files as people have them, good and bad."""

import numpy as np
import pytest

import ferrule
from tests.support import random
from tests.support.ncnn.nets import Net, assert_same_outputs, layer, plain, run_ncnn, tagged

SMALL = Net(
    {"x": (3, 8, 8)},
    [
        "Convolution conv 1 1 x c 0=4 1=3 4=1 5=1 6=108 9=2 -23310=1,0.1",
        "Pooling pool 1 1 c p 0=1 4=1",
        "InnerProduct fc 1 1 p y 0=2 2=8",
    ],
    tagged(108) + plain(4) + tagged(8, "fp16"),
)
PARAM = SMALL.param()


@pytest.fixture
def expected(tmp_path):
    return run_ncnn(SMALL.save(tmp_path), SMALL.feeds())


@pytest.mark.parametrize(
    "text",
    [
        PARAM.replace("\n", "\r\n"),
        PARAM.replace("\n", "\r"),
        "\ufeff" + PARAM,
        PARAM.rstrip(),
        PARAM + "\0",
        PARAM.replace(" ", "\t"),
        "\n" + PARAM.replace("\n", "  \n \t\n\n"),
        PARAM.replace("-23310=1,0.1", "10=1e-1,"),
        PARAM.replace("4 4\n", "4 9\n"),
    ],
    ids=[
        "crlf",
        "cr",
        "bom",
        "no newline",
        "nul",
        "tabs",
        "blank lines",
        "new array",
        "more blobs",
    ],
)
def test_a_saved_again_param_gives_the_same_result(text, tmp_path, expected):
    (tmp_path / "net.param").write_bytes(text.encode())
    for source in (tmp_path / "net.param", (text.encode(), SMALL.weights)):
        assert_same_outputs(ferrule.Session(source).run(SMALL.feeds()), expected)


def test_the_weights_may_come_from_a_folder_or_a_reader(tmp_path, expected):
    (tmp_path / "model.bin").write_bytes(SMALL.weights)
    for data in (tmp_path, lambda name, offset, size: SMALL.weights[offset : offset + size]):
        session = ferrule.Session(PARAM.encode(), external_data=data)
        assert_same_outputs(session.run(SMALL.feeds()), expected)
    with pytest.raises(ferrule.ModelError, match=r"give the bytes of its \.bin"):
        ferrule.Session(PARAM.encode())


def test_a_missing_bin_is_named_unless_there_are_no_weights(tmp_path):
    SMALL.save(tmp_path).with_suffix(".bin").unlink()
    with pytest.raises(ferrule.ModelError, match=r"net\.bin"):
        ferrule.Session(tmp_path / "net.param")
    (tmp_path / "net.param").write_text(layer("ReLU", "", (2,)).param())
    outputs = ferrule.Session(tmp_path / "net.param").run({"x0": np.float32([-1, 2])})
    assert outputs["y0"].tolist() == [0, 2]


def test_ports_have_ncnn_shapes():
    session = ferrule.Session((PARAM, SMALL.weights))
    assert [(port.name, port.shape) for port in session.inputs] == [("x", (3, 8, 8))]
    assert [(port.name, port.shape) for port in session.outputs] == [("y", (2,))]
    assert ferrule.Model((SMALL.param(False), SMALL.weights)).inputs[0].shape == (3, None, None)
    with pytest.raises(ferrule.InputError, match="no batch axis"):
        session.run({"x": random(1, 3, 8, 8)})
    with pytest.raises(ferrule.InputError, match=r"expected float32\[3,8,8\]"):
        session.run({"x": random(4, 8, 8)})


def test_a_declared_size_is_only_a_hint(tmp_path):
    path = SMALL.save(tmp_path)
    session = ferrule.Session(path)
    for shape in [(3, 8, 8), (3, 5, 11), (3, 8, 8), (3, 9, 2)]:
        feeds = {"x": random(*shape)}
        assert_same_outputs(session.run(feeds), run_ncnn(path, feeds))


def test_an_input_without_a_shape_takes_any_rank_that_works(tmp_path):
    path = layer("Softmax", "0=1 1=1", (2, 3)).save(tmp_path, declare=False)
    session = ferrule.Session(path)
    assert session.inputs[0].shape is None
    for shape in [(2, 3), (2, 3, 4, 5), (2, 3, 4), (4, 5)]:
        feeds = {"x0": random(*shape)}
        assert_same_outputs(session.run(feeds), run_ncnn(path, feeds))
    with pytest.raises(ferrule.InputError, match="line 4: works along axis 1"):
        session.run({"x0": random(3)})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("7767517", "776751", "line 1: expected the magic number"),
        ("4 4\n", "5 4\n", "line 2: .* should be `4 4`"),
        ("4 4\n", "4 3\n", "line 2: .* should be `4 4`"),
        ("1 1 c p", "1 1 d p", 'line 5: layer "pool": no earlier layer gives its input blob "d"'),
        ("1 1 c p", "1 1 c x", "line 5: .* also that of line 3"),
        ("1 1 c p", "-1 1 c p", "line 5: expected the number of input blobs"),
        ("1 1 c p", "1 1 c p q", "line 5: .*`q`: expected id=value"),
        ("0=1 4=1", "0=1 32=1", "line 5: .*ids run from 0 to 31"),
        ("0=1 4=1", "0=7 4=1", "line 5: parameter 0 is 7; expected 0 to 1"),
        ("0=1 4=1", "0=1.0 4=1", "line 5: parameter 0 takes 32-bit integers"),
        ("0=1 4=1", "1=9 5=1", "line 5: a window of 9 does not fit an axis of 8"),
        ("=1,0.1", "=9999999,0.1", "line 4: .*has 1 values, but gives its length as"),
        ("=1,0.1", "=1,0.x", 'line 4: .*"0.x" is not a number'),
        (" -23310=1,0.1", "", "line 4: activation 2 takes 1 values"),
        ("6=108", "6=107", "line 4: parameter 6 counts 107 weights"),
        ("6=108", "6=99999999999", "line 4: .*does not fit 32 bits"),
        ("0=2 2=8", "0=2 2=2000000000", r"line 6: its weights take \d+ bytes"),
        ("0=2 2=8", "0=1 2=4", r"the layers have \d+ bytes of weights, but the .bin has"),
        ("0=2 2=8", "0=1 2=8", 'line 6: takes 8 inputs, but blob "p" has the shape 4'),
        ("1=8 2=3", "1=8 2=2", "line 4: its weights are for 3 input channels"),
    ],
)
def test_a_bad_param_is_refused_with_its_line(old, new, message, tmp_path):
    path = SMALL.save(tmp_path)
    path.write_text(PARAM.replace(old, new, 1))
    with pytest.raises(ferrule.ModelError, match=message):
        ferrule.Session(path)


@pytest.mark.parametrize(
    ("param", "weights", "message"),
    [
        (PARAM.encode("utf-16"), SMALL.weights, "UTF-16"),
        (PARAM, SMALL.weights[:100], "line 4: its weights take 432 bytes from offset 4"),
        (PARAM, b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (PARAM, tagged(108, "int8") + plain(4) + tagged(8), "line 4: .* no int8 scales"),
        (layer("Softmax", "0=1", (2, 3)).param(), b"", "line 4: it has an axis but no `1=1`"),
        (layer("Reduction", "1=0 -23303=1,0", (2, 3)).param(), b"", "line 4: .* no `5=1`"),
        (layer("Clip", "1=0,5", (2,)).param(), b"", "a decimal comma must be a point"),
        (layer("Reshape", '6="*(0w)"', (2,)).param(), b"", 'line 4: cannot work out "\\*"'),
    ],
    ids=["utf-16", "short", "lfs", "int8", "softmax", "reduction", "comma", "expression"],
)
def test_other_bad_files_are_explained(param, weights, message):
    with pytest.raises(ferrule.ModelError, match=message):
        ferrule.Session((param, weights))


def lstm_cell(state_shape):
    size = 192
    return Net(
        {"x": (40,), "h": (size,), "c": state_shape},
        [
            f"InnerProduct from_x 1 1 x gx 0={4 * size} 1=1 2={4 * size * 40}",
            f"InnerProduct from_h 1 1 h gh 0={4 * size} 2={4 * size * size}",
            "BinaryOp gates 2 1 gx gh g",
            "Slice slice 1 4 g i f o u -23300=4,-233,-233,-233,-233",
            "Sigmoid si 1 1 i si",
            "Sigmoid sf 1 1 f sf",
            "Sigmoid so 1 1 o so",
            "TanH tu 1 1 u tu",
            "BinaryOp kept 2 1 sf c kept 0=2",
            "BinaryOp added 2 1 si tu added 0=2",
            "BinaryOp cell 2 1 kept added cell",
            "Split split 1 2 cell c_next cell_1",
            "TanH tc 1 1 cell_1 tc",
            "BinaryOp hidden 2 1 so tc hidden 0=2",
            f"InnerProduct project 1 1 hidden y 0=10 2={10 * size}",
        ],
        tagged(4 * size * 40) + plain(4 * size) + tagged(4 * size * size) + tagged(10 * size),
    )


def test_a_state_with_a_batch_axis_gets_its_corrected_line(tmp_path):
    wrong = lstm_cell((1, 192, 1))
    assert "Input c 0 1 c 0=1 1=192 2=1" in wrong.param()
    with pytest.raises(ferrule.ModelError) as caught:
        ferrule.Session(wrong.save(tmp_path))
    for part in [
        '"project" (ncnn.InnerProduct) on line 20',
        "takes 192 inputs",
        "1x192x192 (36864 values)",
        'Input "c" on line 5',
        "ncnn has no batch axis",
        "`Input c 0 1 c 0=1 1=192`",
    ]:
        assert part in str(caught.value)
    with pytest.raises(ferrule.ModelError) as optimising:
        ferrule.optimize(tmp_path / "net.param", tmp_path / "out.param", fp16=True)
    assert str(optimising.value) == str(caught.value)

    corrected = lstm_cell((192, 1))
    path = corrected.save(tmp_path)
    feeds = corrected.feeds()
    expected = run_ncnn(path, feeds)
    assert_same_outputs(ferrule.Session(path).run(feeds), expected)
    ferrule.optimize(path, tmp_path / "out.param")
    assert_same_outputs(run_ncnn(tmp_path / "out.param", feeds), expected)


UNKNOWN = Net(
    {"x": (3, 2, 2)},
    ["Shift a 1 1 x a 0=1.5", "Shift b 1 1 a b 0=2.0", "Convolution c 1 1 b y 0=1 1=1 6=3"],
    tagged(3),
)


def test_unknown_layers_are_reported_together():
    param = UNKNOWN.param().replace("Convolution", "Convolutoin")
    with pytest.raises(ferrule.UnsupportedError) as caught:
        ferrule.Session((param, UNKNOWN.weights))
    assert 'Shift (domain ncnn, opset 1): 2 nodes, such as "a" on line 4' in str(caught.value)
    assert "on line 6; did you mean ncnn.Convolution?" in str(caught.value)
    problems = ferrule.Model((param, UNKNOWN.weights)).problems()
    assert [(each.op, each.count) for each in problems] == [("Shift", 2), ("Convolutoin", 1)]


def test_an_unknown_layer_can_be_a_custom_operator(tmp_path):
    def shift(x, p0):
        assert x.shape == (3, 2, 2)
        return x + np.float32(p0)

    ops = ferrule.OpRegistry()
    ops.add_callback("Shift", shift, domain="ncnn")
    lines = ["BinaryOp a 1 1 x b 1=1 2=3.5", UNKNOWN.lines[-1]]
    same = Net(UNKNOWN.inputs, lines, UNKNOWN.weights)
    expected = run_ncnn(same.save(tmp_path), same.feeds())
    session = ferrule.Session((UNKNOWN.param(), UNKNOWN.weights), ops=ops)
    assert_same_outputs(session.run(same.feeds()), expected)
    with pytest.raises(ferrule.UnsupportedError, match="line 6: its weights cannot be found"):
        ferrule.Session((UNKNOWN.param(), tagged(5) + UNKNOWN.weights), ops=ops)


def test_layers_fuse_as_onnx_nodes_do():
    net = Net(
        {"x": (8, 12, 12)},
        [
            "Convolution first 1 1 x a 0=8 1=3 4=1 6=576",
            "BatchNorm norm 1 1 a b 0=8",
            "ReLU relu 1 1 b c",
            "Split split 1 2 c d e",
            "Convolution second 1 1 d f 0=8 1=3 4=1 6=576",
            "Eltwise sum 2 1 f e g 0=1",
            "HardSwish swish 1 1 g y 0=0.166667",
        ],
        tagged(576) + plain(8, 1, 2) * 4 + tagged(576),
    )
    for declare in (True, False):
        placement = ferrule.Session((net.param(declare), net.weights)).placement()
        work = [each.op for each in placement if each.op not in ("Squeeze", "Unsqueeze")]
        assert [op for op in work if op != "Transpose"] == ["ferrule.Convolution"] * 2
        assert work.count("Transpose") <= 2
