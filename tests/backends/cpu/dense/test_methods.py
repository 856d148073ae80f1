"""Each built-in method of convolution and MatMul, against the plain kernel and ONNX Runtime."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.support import check_model, make_model, node, random

SAME = {"pads": [1] * 4}

# The shapes of the input and the weights, and the attributes.
CONVOLUTIONS = {
    "pointwise": [
        ((1, 5, 1, 1), (3, 5, 1, 1), {}),
        ((2, 37, 19, 21), (70, 37, 1, 1), {}),
        ((1, 70, 45, 47), (130, 70, 1, 1), {}),
        ((1, 530, 3, 3), (203, 530, 1, 1), {}),
        ((2, 12, 50), (18, 4, 1), {"group": 3}),
        ((1, 136, 17, 19), (400, 136, 1, 1), {}),
    ],
    "direct": [
        ((2, 24, 31, 23), (144, 24, 3, 3), {"strides": [2, 2], **SAME}),
        ((1, 136, 9, 11), (131, 136, 1, 1), {"strides": [2, 2]}),
        ((1, 40, 333), (128, 40, 5), {"dilations": [3], "pads": [6, 6]}),
        ((2, 3, 33, 35), (24, 3, 7, 7), {"pads": [3] * 4, "strides": [2, 2]}),
        ((1, 4, 21), (5, 4, 3), {}),
        ((2, 1, 1, 900), (1, 1, 1, 256), {"strides": [1, 2]}),
        ((5, 70, 7, 9), (67, 70, 3, 3), {"pads": [1, 0, 2, 1], "strides": [2, 2]}),
        ((3, 9, 31, 30), (17, 9, 1, 1), {"strides": [2, 3]}),
        ((1, 9, 2, 2), (17, 9, 1, 1), {"pads": [1, 0, 0, 2]}),
        ((2, 190, 5, 5), (9, 190, 2, 3), {}),
        ((1, 7, 40, 23), (6, 7, 3, 3), {"dilations": [5, 2], "pads": [5, 2, 5, 2]}),
        ((2, 24, 13, 12), (15, 8, 3, 3), {"group": 3, **SAME}),
        ((3, 11, 700), (13, 11, 7), {"pads": [3, 3]}),
        ((1, 6, 1, 900), (33, 6, 1, 5), {"dilations": [1, 3], "pads": [0, 6, 0, 1]}),
    ],
    "winograd": [
        ((1, 35, 23, 27), (50, 35, 3, 3), SAME),
        ((3, 48, 10, 14), (33, 48, 3, 3), {}),
        ((1, 300, 8, 7), (75, 300, 3, 3), SAME),
        ((2, 133, 22, 26), (130, 133, 3, 3), {"pads": [0, 2, 1, 0]}),
        ((1, 129, 4, 28), (130, 129, 3, 3), SAME),
        ((1, 35, 8, 12), (470, 35, 3, 3), SAME),
        ((1, 530, 12, 12), (35, 530, 3, 3), SAME),
        ((1, 64, 3, 2), (64, 64, 3, 3), {"pads": [7] * 4}),
        ((1, 67, 35, 38), (77, 67, 3, 3), SAME),
        ((2, 70, 43, 45), (61, 70, 3, 3), SAME),
        ((2, 133, 30, 35), (125, 133, 3, 3), SAME),
        ((1, 70, 19, 22), (247, 70, 3, 3), SAME),
    ],
    "depthwise": [
        ((2, 21, 9, 29), (21, 1, 3, 3), SAME),
        ((1, 32, 60, 35), (32, 1, 3, 3), {"strides": [2, 2], **SAME}),
        ((1, 48, 11, 21), (48, 1, 5, 5), {"pads": [2] * 4}),
        ((1, 19, 12, 40), (19, 1, 3, 5), {"strides": [1, 2], "dilations": [2, 1]}),
        ((1, 325, 7, 7), (325, 1, 7, 7), {"pads": [3] * 4}),
        ((1, 16, 2, 2), (16, 1, 3, 3), {"pads": [5, 13, 4, 12]}),
        ((1, 3, 9, 9), (3, 1, 3, 3), SAME),
        ((1, 83, 9, 9), (83, 1, 4, 2), {"dilations": [2, 3], "pads": [3, 4, 5, 1]}),
        ((2, 70, 200), (70, 1, 31), {"pads": [15, 15]}),
    ],
}
DECONVOLUTIONS = [
    ((2, 19, 9, 31), (19, 70, 4, 4), {"strides": [2, 2], **SAME}),
    ((1, 300, 3, 4), (300, 9, 3, 3), {"strides": [2, 2], "output_padding": [1, 1], **SAME}),
    ((3, 5, 8, 7), (5, 17, 2, 5), {"strides": [3, 2], "pads": [0, 3, 1, 0]}),
    ((1, 1, 6, 5), (1, 8, 3, 3), {}),
    ((2, 12, 6, 5), (12, 11, 3, 2), {"strides": [2, 1], "group": 3}),
    ((1, 37, 450), (37, 24, 16), {"strides": [8], "pads": [4, 4]}),
    ((2, 83, 9, 21), (83, 1, 4, 4), {"strides": [2, 2], "group": 83, **SAME}),
    ((1, 3, 5, 4), (3, 1, 2, 5), {"strides": [3, 2], "group": 3, "output_padding": [1, 1]}),
    ((1, 7, 1, 33), (7, 8, 1, 3), {"strides": [1, 2], "auto_pad": "SAME_UPPER"}),
]
CASES = [(method, *case) for method, cases in CONVOLUTIONS.items() for case in cases]


def kernels_of(nodes, x, constants, threads=3):
    model = make_model(nodes, {"x": x}, "y", constants)
    options = {"threads": threads, "cpu_kernels": "builtin"}
    session = check_model(model, {"x": x}, rtol=1e-4, atol=5e-5, **options)
    return [(entry.op, entry.kernel) for entry in session.profile({"x": x})]


def filters(*shape):
    return random(*shape) / np.float32(np.prod(shape[1:]) ** 0.5)


def kernels_with_each_epilogue(op, x, w, outputs, attributes, last=None):
    nodes = [
        node(op, "x w", "first", **attributes),
        node("Relu", "first", "residual"),
        node(op, "x v b", "second", **attributes),
        node("Add", "second residual", "sum"),
        last or node("Tanh", "sum", "y"),
    ]
    constants = {"w": filters(*w), "v": filters(*w), "b": random(outputs)}
    return kernels_of(nodes, random(*x), constants)


@pytest.mark.parametrize(("method", "x", "w", "attributes"), CASES)
def test_convolution_with_each_epilogue(method, x, w, attributes):
    kernels = kernels_with_each_epilogue("Conv", x, w, w[0], {"group": x[1] // w[1], **attributes})
    assert kernels.count(("ferrule.Convolution", f"builtin:{method}")) == 2


@pytest.mark.parametrize(("x", "w", "attributes"), DECONVOLUTIONS)
def test_deconvolution_with_each_epilogue(x, w, attributes):
    outputs = w[1] * attributes.get("group", 1)
    kernels = kernels_with_each_epilogue("ConvTranspose", x, w, outputs, attributes)
    assert kernels.count(("ferrule.Deconvolution", "builtin:phases")) == 2


@pytest.mark.parametrize("alpha", [0.1, 0.0, -0.5, 2.0])
@pytest.mark.parametrize(
    ("x", "w"),
    [
        ((1, 8, 9, 11), (20, 8, 1, 1)),
        ((1, 128, 5, 5), (128, 128, 1, 1)),
        ((1, 35, 23, 27), (50, 35, 3, 3)),
        ((1, 24, 9, 29), (24, 1, 3, 3)),
        ((1, 5, 9, 9), (5, 1, 4, 4)),
    ],
)
def test_a_leak_of_any_slope_is_fused(x, w, alpha):
    leak = node("LeakyRelu", "sum", "y", alpha=alpha)
    kernels = kernels_with_each_epilogue("Conv", x, w, w[0], {"group": x[1] // w[1]}, leak)
    assert {op for op, _ in kernels} == {"Transpose", "ferrule.Convolution"}


def test_threads_share_the_rows_of_a_deconvolution_with_few_channels():
    attributes = {"strides": [2, 3], "pads": [3, 1, 0, 2], "dilations": [2, 1]}
    kernels = kernels_with_each_epilogue(
        "ConvTranspose", (1, 40, 37, 70), (40, 1, 4, 4), 1, attributes
    )
    assert kernels.count(("ferrule.Deconvolution", "builtin")) == 2


def shuffle_nodes(width, picks):
    """Joins two functions of x along the last axis, and adds up what `picks` take of "joined"."""
    nodes = [node("Neg", "x", "a"), node("Concat", "a x", "joined", axis=-1), *picks]
    bounds = {"zero": 0, "one": 1, "two": 2, "last": -1, "back": -width, "end": 2**62}
    constants = {name: np.array([value]) for name, value in bounds.items()}
    constants["order"] = np.random.default_rng(0).permutation(2 * width) - width
    constants["halves"] = np.array([width, width])
    used = {name for each in picks for name in each.input}
    return [*nodes, node("Sub", "p q", "y")], {
        name: constants[name] for name in constants.keys() & used
    }


SHUFFLES = {
    "dealt": [
        node("Slice", "joined zero end last two", "p"),
        node("Slice", "joined one end last two", "q"),
    ],
    "gathered and split": [
        node("Gather", "joined order", "mixed", axis=2),
        node("Split", "mixed halves", "p q", axis=-1),
    ],
    "read whole too": [
        node("Slice", "joined back end two", "p"),
        node("ReduceMax", "joined last", "q"),
    ],
}


@pytest.mark.parametrize("width", [1, 3, 24, 37])
@pytest.mark.parametrize("picks", SHUFFLES.values(), ids=SHUFFLES)
def test_a_shuffle_is_one_pass(width, picks):
    nodes, constants = shuffle_nodes(width, picks)
    ops = {op for op, _ in kernels_of(nodes, random(3, 331, width), constants)}
    assert ops - {"Neg", "Sub", "ReduceMax"} == {"ferrule.Regroup"}


@pytest.mark.parametrize("operands", ["joined one end one", "joined last zero last last"])
def test_a_slice_of_another_axis_or_backwards_is_no_shuffle(operands):
    nodes, constants = shuffle_nodes(5, [node("Slice", operands, "p"), node("Abs", "p", "q")])
    ops = {op for op, _ in kernels_of(nodes, random(2, 4, 5), constants)}
    assert {"Concat", "Slice"} <= ops


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("window", [{"strides": [2, 2], **SAME}, {"dilations": [2, 2]}])
def test_a_first_layer_reads_planes(channels, window):
    nodes = [node("Conv", "x w", "a", **window), node("GlobalMaxPool", "a", "y")]
    kernels = kernels_of(nodes, random(2, channels, 37, 41), {"w": filters(19, channels, 3, 3)})
    assert kernels[0] == ("ferrule.Convolution", "builtin:direct")


def test_a_first_layer_that_is_nearly_all_padding_reads_planes_too():
    nodes = [node("Conv", "x w", "y", pads=[900] * 4, strides=[450, 450])]
    kernels = kernels_of(nodes, random(2, 3, 4, 5), {"w": filters(2, 3, 3, 3)})
    assert kernels[0] == ("ferrule.Convolution", "builtin")


def block(channels, kernel=3, stride=1, residual=False, expands=True, projects=True, rank=2):
    """An inverted residual block from 10 channels to 10, or a part of one."""
    middle = channels if expands else 10
    window = {"pads": [kernel // 2] * 2 * rank, "strides": [stride] * rank, "group": middle}
    ones = [1] * rank
    nodes = [
        node("Conv", "x e eb", "a") if expands else node("Identity", "x", "a"),
        node("HardSwish", "a", "b"),
        node("Conv", "b d db", "c", **window),
        node("Relu", "c", "f"),
        node("Conv", "f p pb", "g") if projects else node("Identity", "f", "g"),
        node("Add", "g x", "y") if residual else node("Identity", "g", "y"),
    ]
    constants = {"d": filters(middle, 1, *[kernel] * rank), "db": random(middle)}
    if expands:
        constants |= {"e": filters(middle, 10, *ones), "eb": random(middle)}
    if projects:
        constants |= {"p": filters(10, middle, *ones), "pb": random(10)}
    return nodes, constants


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("x", "arguments"),
    [
        ((2, 10, 41, 30), {"channels": 37, "residual": True}),
        ((1, 10, 57, 50), {"channels": 48, "kernel": 5, "stride": 2}),
        ((1, 10, 57, 50), {"channels": 20, "kernel": 1, "stride": 3}),
        ((2, 10, 5, 6), {"channels": 403, "residual": True}),
        ((1, 10, 7, 7), {"channels": 256, "stride": 2, "projects": False}),
        ((3, 10, 25, 27), {"channels": 24, "projects": False}),
        ((3, 10, 25, 27), {"channels": 10, "expands": False, "residual": True}),
        ((2, 10, 300), {"channels": 33, "kernel": 9, "rank": 1}),
    ],
)
def test_the_stages_of_a_block_run_as_one(x, arguments, threads):
    nodes, constants = block(**arguments)
    ops = [op for op, _ in kernels_of(nodes, random(*x), constants, threads)]
    assert [op for op in ops if "Conv" in op] == ["ferrule.ConvolutionChain"]


@pytest.mark.parametrize(
    "change",
    [
        {0: node("Conv", "x e eb", "a", strides=[2, 2])},
        {0: node("Conv", "x e eb", "a", pads=[0, 1, 0, 0])},
        {4: node("Conv", "f p pb", "g", strides=[1, 2])},
        {1: node("Add", "a x", "b")},
        {3: node("Add", "c x", "f")},
        {5: node("Mul", "g b", "y")},
        {5: node("Mul", "g f", "y")},
    ],
)
def test_a_stage_that_does_more_or_is_read_twice_stays_apart(change):
    nodes, constants = block(10)
    nodes = [change.get(index, each) for index, each in enumerate(nodes)]
    ops = [op for op, _ in kernels_of(nodes, random(1, 10, 8, 9), constants)]
    assert ops.count("ferrule.ConvolutionChain") == ops.count("ferrule.Convolution") == 1


def random_stage(rng, index, channels, rank):
    """Gives a node from t{index} to u{index}, its constants, and the channels that it makes."""
    kinds = ["pointwise", "depthwise", "maximum"] + ["dense"] * 3 * (index == 0)
    kind = "depthwise" if index == 1 else rng.choice(kinds)
    kernel = rng.choice([2, 3, 3, 5], rank)
    window = {"strides": rng.choice([1, 1, 2], rank).tolist(), "kernel_shape": kernel.tolist()}
    if rng.random() < 0.2:
        window["auto_pad"] = "SAME_UPPER"
    else:
        window["pads"] = [*(kernel // 2).tolist(), *((kernel - 1) // 2).tolist()]
    if kind == "maximum":
        return node("MaxPool", f"t{index}", f"u{index}", **window), {}, channels
    outputs = channels if kind == "depthwise" else int(rng.choice([3, 8, 24, 37, 96, 200]))
    if kind == "pointwise":
        kernel, window = [1] * rank, {}
    group = channels if kind == "depthwise" else 1
    weights = {f"w{index}": filters(outputs, channels // group, *kernel)}
    convolution = node("Conv", f"t{index} w{index} b{index}", f"u{index}", group=group, **window)
    return convolution, {**weights, f"b{index}": random(outputs)}, outputs


@pytest.mark.parametrize("seed", range(40))
def test_any_row_of_stages_runs_as_chains(seed):
    rng = np.random.default_rng(seed)
    sizes = [(61, 45), (9, 7), (1, 150), (333,), (24, 300)][seed % 5]
    channels = int(rng.choice([1, 3, 16]))
    x = random(int(rng.choice([1, 1, 2, 3])), channels, *sizes)
    nodes, constants = [node("Identity", "x", "t0")], {}
    count = 14 if seed < 2 else int(rng.integers(2, 8))
    for index in range(count):
        stage, more, channels = random_stage(rng, index, channels, len(sizes))
        activation = rng.choice(["Relu", "HardSwish", "Identity"]) if more else "Identity"
        nodes += [stage, node(str(activation), f"u{index}", f"t{index + 1}")]
        constants |= more
    nodes.append(node("Identity", f"t{count}", "y"))
    ops = [op for op, _ in kernels_of(nodes, x, constants, threads=seed % 4 + 1)]
    assert "ferrule.ConvolutionChain" in ops
    assert len([op for op in ops if op != "Transpose"]) <= 3


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("sizes", [(1, 700, 131), (7, 3, 1), (301, 65, 40), (50, 1101, 200)])
def test_matmul_with_packed_weights(sizes, transposed):
    rows, depth, columns = sizes
    weights = filters(columns, depth)
    nodes = [node("Gemm", "x w b", "a", transB=transposed, alpha=0.5), node("Gelu", "a", "y")]
    constants = {"w": weights if transposed else weights.T.copy(), "b": random(columns)}
    assert kernels_of(nodes, random(rows, depth), constants) == [
        ("ferrule.MatMul", "builtin:packed")
    ]


@pytest.mark.skipif("FERRULE_MAX_ISA" in os.environ, reason="the instruction set is already set")
@pytest.mark.parametrize("isa", ["portable", "avx2"])
def test_all_of_this_holds_on_other_instruction_sets(isa):
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", __file__]
    environment = os.environ | {"FERRULE_MAX_ISA": isa}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
