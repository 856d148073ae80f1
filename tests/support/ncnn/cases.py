"""A small model for each ncnn layer, and for each way that its parameters change its meaning."""

import numpy as np

from tests.support.ncnn.nets import Net, layer, plain, tagged

IMAGE = (4, 7, 6)
EVERY_RANK = [(6,), (4, 6), IMAGE, (4, 3, 5, 6)]
ACTIVATIONS = [
    "9=1",
    "9=2 -23310=1,0.1",
    "9=3 -23310=2,-0.2,0.3",
    "9=4",
    "9=5",
    "9=6 10=1.666667e-01,0.5",
]


def scales(count):
    return plain(count, 100, 250)


def convolutions():
    biased = [tagged(108), plain(3)]
    for extra in ["", "4=1 3=2", "2=2 4=1 14=2 15=0 16=1", "4=1 18=0.5", *ACTIVATIONS]:
        yield layer("Convolution", f"0=3 1=3 5=1 6=108 {extra}", IMAGE, weights=biased)
    for pad in (-233, -234):
        for extra in ["", "3=2", "3=2 2=2", "3=2 18=1.0"]:
            yield layer(
                "Convolution", f"0=3 1=2 11=3 4={pad} 6=72 {extra}", IMAGE, weights=[tagged(72)]
            )
    for storage in ("scaled", "fp16", "table"):
        yield layer(
            "Convolution", "0=3 1=1 5=1 6=9", (3, 4, 5), weights=[tagged(9, storage), plain(3)]
        )
    for storage in ("int8", "fp32"):
        weights = [tagged(108, storage), plain(3), scales(3), plain(1, 50, 60)]
        yield layer("Convolution", "0=3 1=3 4=1 5=1 6=108 8=2 9=1", IMAGE, weights=weights)
    yield layer("Convolution", "4=1 5=1 19=1", IMAGE, (3, 4, 3, 3), (3,))
    yield layer(
        "ConvolutionDepthWise",
        "0=4 1=3 3=2 4=1 5=1 6=36 7=4",
        IMAGE,
        weights=[tagged(36), plain(4)],
    )
    yield layer(
        "ConvolutionDepthWise", "0=6 1=3 6=108 7=2 9=1", IMAGE, weights=[tagged(108, "fp16")]
    )
    for term, count in ((1, 4), (2, 1)):
        weights = [tagged(36, "int8"), scales(count), plain(1, 50, 60)]
        yield layer("ConvolutionDepthWise", f"0=4 1=3 6=36 7=4 8={term}", IMAGE, weights=weights)
    step = plain(1, 30, 31)
    yield Net(
        {"x": IMAGE},
        ["Convolution a 1 1 x h 0=4 1=1 6=16 8=102 9=1", "Convolution b 1 1 h y 0=3 1=1 6=12 8=2"],
        b"".join(
            [
                tagged(16, "int8"),
                scales(4),
                plain(1, 50, 60),
                step,
                tagged(12, "int8"),
                scales(3),
                step,
            ]
        ),
    )
    for extra in ["4=1 15=2 9=1", "3=2 4=-233", "2=2 4=-234"]:
        yield layer(
            "Convolution1D", f"0=3 1=3 5=1 6=36 {extra}", (4, 10), weights=[tagged(36), plain(3)]
        )
    yield layer("ConvolutionDepthWise1D", "0=4 1=3 4=1 6=12 7=4", (4, 9), weights=[tagged(12)])


def deconvolutions():
    for extra in [
        "",
        "3=2 4=1 18=1 9=1",
        "2=2 3=2 13=1 14=2",
        "3=2 4=-233 20=12 21=14",
        "3=2 4=-234 20=12 21=14",
    ]:
        yield layer(
            "Deconvolution", f"0=3 1=3 5=1 6=108 {extra}", IMAGE, weights=[tagged(108), plain(3)]
        )
    yield layer(
        "DeconvolutionDepthWise", "0=4 1=4 3=2 4=1 6=64 7=4", IMAGE, weights=[tagged(64, "fp16")]
    )
    yield layer("DeconvolutionDepthWise", "0=6 1=2 3=2 6=48 7=2", IMAGE, weights=[tagged(48)])
    yield layer("Deconvolution1D", "0=3 1=3 3=2 4=1 6=36", (4, 5), weights=[tagged(36)])
    yield layer("DeconvolutionDepthWise1D", "0=4 1=3 3=2 6=12 7=4", (4, 5), weights=[tagged(12)])


def poolings():
    for kind in (0, 1):
        for extra in ["", "3=1", "3=1 6=1", "3=1 5=1", "5=2", "5=3", "11=2 12=1 3=1 13=0 14=0"]:
            yield layer("Pooling", f"0={kind} 1=3 2=2 {extra}", IMAGE)
        for extra in ["1=2 2=2", "4=1", "7=1 8=1", "7=1 8=4 18=3", "7=1 8=-233 18=9"]:
            yield layer("Pooling", f"0={kind} {extra}", IMAGE)
    yield layer("Pooling", "1=2 2=2 3=1", IMAGE)
    for operation in range(11):
        yield layer("Reduction", f"0={operation} 1=0 -23303=2,0,-1 5=1", IMAGE, span=(0.5, 1.5))
    for shape in EVERY_RANK:
        yield layer("Reduction", "0=3 2=0.5", shape)
        yield layer("Reduction", "0=4 1=0 -23303=1,-1 4=1 5=1", shape)


def inner_products():
    for shape in [(12,), (5, 12), (1, 12), (2, 2, 3), (2, 1, 2, 3)]:
        yield layer("InnerProduct", "0=5 1=1 2=60 9=4", shape, weights=[tagged(60), plain(5)])
    yield layer("InnerProduct", "0=5 2=60", (12,), weights=[tagged(60, "table")])
    weights = [tagged(60, "int8"), plain(5), scales(5), plain(1, 50, 60)]
    yield layer("InnerProduct", "0=5 1=1 2=60 8=2", (12,), weights=weights)


def products():
    yield layer("Gemm", "", (3, 4), (4, 5))
    yield layer("Gemm", "2=1 3=1 14=1", (4, 3), (5, 4))
    yield layer("Gemm", "11=1", (3, 1, 4), (4, 5))
    for term in [(1,), (3,), (5,), (3, 1), (3, 5)]:
        yield layer("Gemm", "0=0.5 1=2.0", (3, 4), (4, 5), term)
    for form, count in enumerate([1, 3, 3, 15, 5]):
        weights = [tagged(20, "fp16"), tagged(count)]
        yield layer("Gemm", f"3=1 5=1 6=1 7=3 8=5 9=4 10={form}", (3, 4), weights=weights)
    yield layer("Gemm", "4=1 6=1 7=3 9=4 10=-1", (4, 5), weights=[tagged(12)])
    # ncnn rounds the activations of these too, by a scale that it finds on each run.
    weights = [tagged(20, "int8"), scales(1)]
    yield layer("Gemm", "3=1 5=1 6=1 8=5 9=4 10=-1 18=2", (3, 4), weights=weights, tolerance=2e-2)
    for a, b in [
        ((4,), (4,)),
        ((4,), (4, 5)),
        ((3, 4), (4,)),
        ((2, 3, 4), (4, 5)),
        ((2, 2, 3, 4), (2, 4, 5)),
    ]:
        yield layer("MatMul", "", a, b)
    yield layer("MatMul", "0=1", (2, 3, 4), (2, 5, 4))


def attentions():
    def weights(key, value, storage="fp32"):
        return [
            part for width in (8, key, value, 8) for part in (tagged(8 * width, storage), plain(8))
        ]

    yield layer("MultiHeadAttention", "0=8 1=2 2=64", (5, 8), weights=weights(8, 8))
    yield layer(
        "MultiHeadAttention",
        "0=8 1=2 2=64 3=6 4=4 6=0.3",
        (5, 8),
        (3, 6),
        (3, 4),
        weights=weights(6, 4),
    )
    for mask in [(5, 3), (2, 5, 3)]:
        yield layer(
            "MultiHeadAttention", "0=8 1=2 2=64 5=1", (5, 8), (3, 8), mask, weights=weights(8, 8)
        )
    int8 = [*weights(8, 8, "int8"), scales(8), scales(8), scales(8), scales(1)]
    yield layer("MultiHeadAttention", "0=8 1=2 2=64 18=2", (5, 8), weights=int8, tolerance=5e-2)


def recurrences():
    for kind, gates, states in (("LSTM", 4, 2), ("GRU", 3, 1)):
        for direction, count in enumerate([1, 1, 2]):
            rows = count * gates * 4
            weights = [tagged(rows * 3), tagged(count * 16), tagged(rows * 4)]
            parameters = f"0=4 1={rows * 3} 2={direction}"
            yield layer(kind, parameters, (5, 3), weights=weights)
            yield layer(
                kind,
                parameters,
                (5, 3),
                *[(count, 4)] * states,
                weights=weights,
                outputs=1 + states,
            )
        rows = gates * 4
        weights = [
            tagged(rows * 3, "int8"),
            tagged(16),
            tagged(rows * 4, "int8"),
            scales(rows),
            scales(rows),
        ]
        yield layer(kind, f"0=4 1={rows * 3} 8=2", (5, 3), weights=weights, tolerance=3e-2)
    weights = [tagged(96), tagged(32), tagged(64), tagged(16)]
    yield layer("LSTM", "0=2 1=96 2=2 3=4", (5, 3), weights=weights)


def elementwise():
    for kind in [
        "AbsVal",
        "CELU",
        "Dropout",
        "ELU",
        "Erf",
        "GELU",
        "HardSigmoid",
        "HardSwish",
        "Mish",
    ]:
        yield layer(kind, "", IMAGE, span=(-4, 4))
    for kind in ["ReLU", "SELU", "Sigmoid", "Softplus", "Swish", "TanH"]:
        yield layer(kind, "", (4, 6), span=(-4, 4))
    for kind, parameters in [
        ("ReLU", "0=0.1"),
        ("Clip", "0=-0.5 1=1.0"),
        ("Clip", "1=1"),
        ("GELU", "0=1"),
        ("Dropout", "0=0.5"),
        ("HardSwish", "0=0.166667 1=0.5"),
    ]:
        yield layer(kind, parameters, (6,))
    spans = {5: (0.1, 3), 6: (0.1, 3), 8: (0.1, 3), 17: (0.1, 3), 25: (1, 3), 27: (0, 3)}
    for operation in range(28):
        inside = (-0.9, 0.9) if operation in (11, 12, 13, 26) else (-3, 3)
        yield layer(
            "UnaryOp", f"0={operation}", (4, 6), span=spans.get(operation, inside), tolerance=1e-3
        )
    for operation in range(19):
        span = (0.5, 2) if operation in (6, 9) else (-2, 2)
        yield layer("BinaryOp", f"0={operation}", (4, 6), (4, 6), span=span)
    yield layer("BinaryOp", "0=7 1=1 2=1.5", IMAGE)
    for small in [(1,), (4,), (6,), (4, 7), (4, 1), (4, 1, 1), (1, 7, 6)]:
        yield layer("BinaryOp", "0=1", IMAGE, small)
    for small, large in [
        ((4,), (4, 4)),
        ((6,), (4, 6)),
        ((4,), (4, 3, 5, 6)),
        ((4, 3, 5), (4, 3, 5, 6)),
    ]:
        yield layer("BinaryOp", "0=1", small, large)
    for parameters in ["0=0", "0=1", "0=2", "0=1 -23301=3,0.5,-1.0,2.0"]:
        yield layer("Eltwise", parameters, IMAGE, IMAGE, IMAGE)


def norms():
    for shape in EVERY_RANK:
        count = shape[0]
        weights = [plain(count), plain(count, 0, 2), plain(count, 0.5, 2), plain(count, -2, 0)]
        yield layer("BatchNorm", f"0={count} 1=0.001", shape, weights=weights)
        yield layer("Scale", f"0={count} 1=1", shape, weights=weights[:2])
        yield layer("PReLU", f"0={count}", shape, weights=weights[:1])
        yield layer("LayerNorm", "0=6 1=0.01", shape, weights=[plain(6), plain(6, 0, 2)])
        for axis in range(len(shape)):
            yield layer("Softmax", f"0={axis} 1=1", shape)
    yield layer("Scale", "0=-233", IMAGE, (4,))
    yield layer("PReLU", "0=1", IMAGE, weights=[plain(1)])
    yield layer("Bias", "0=4", IMAGE, weights=[plain(4)])
    yield layer("LayerNorm", "0=42", IMAGE, weights=[plain(42), plain(42, 0, 2)])
    yield layer("LayerNorm", "0=6 2=0", (4, 6))
    yield layer("RMSNorm", "0=6", (4, 6), weights=[plain(6)])
    yield layer("InstanceNorm", "0=4", IMAGE, weights=[plain(4), plain(4, 0, 2)])
    yield layer("InstanceNorm", "0=4 2=0", IMAGE)
    yield layer("GroupNorm", "0=2 1=4", IMAGE, weights=[plain(4), plain(4, 0, 2)])
    for parameters in ["1=3 2=0.5", "1=4 3=0.5 4=2.0", "0=1 1=3 2=0.5", "0=1 1=4"]:
        yield layer("LRN", parameters, IMAGE)


def rearrangements():
    for shape, orders in zip(EVERY_RANK, [1, 2, 6, 24], strict=True):
        yield layer("Flatten", "", shape)
        for order in range(orders):
            yield layer("Permute", f"0={order}", shape)
    for parameters in [
        "0=-1",
        "0=0 1=-1",
        "0=-1 1=0 2=2",
        "0=2 1=3 11=-1 2=0",
        '6="*(0w,0h),-1"',
        '6="//(0w,2),floor(/(0c,1.5)),-1"',
    ]:
        yield layer("Reshape", parameters, IMAGE)
    yield layer("Reshape", '6="1h,-1,1w"', IMAGE, (3, 2))
    for parameters in ["0=1", "0=1 2=1", "-23303=1,0", "3=0,-1"]:
        yield layer("Squeeze", parameters, (1, 3, 1))
    yield layer("Squeeze", "0=1 1=1", (1, 1))
    for parameters in ["-23303=1,0", "-23303=1,-1", "-23303=2,1,3"]:
        yield layer("ExpandDims", parameters, (4, 6))
    for parameters in ["0=2", "0=2 1=1"]:
        yield layer("ShuffleChannel", parameters, (6, 3, 2))
        yield layer("PixelShuffle", parameters, (8, 3, 2))
    yield layer("Split", "", IMAGE, outputs=3)
    yield layer("Noop", "", IMAGE)
    for parameters, weights in [("0=6", plain(6)), ("0=6 1=7 2=4 21=0", tagged(168, "fp16"))]:
        yield Net(
            {"x": IMAGE}, [f"MemoryData m 0 1 m {parameters}", "BinaryOp add 2 1 x m y"], weights
        )


def cuts():
    for shape in EVERY_RANK:
        for axis in (0, -1):
            yield layer("Concat", f"0={axis}", shape, shape)
            yield layer("Slice", f"-23300=3,1,-233,-233 1={axis}", shape, outputs=3)
        yield layer("Padding", "0=1 1=2 2=2 3=0 5=0.5 7=1 8=2", shape)
        yield layer("Crop", "-23309=1,1 -23310=1,-1 -23311=1,-1", shape)
    yield layer("Slice", "0=2,3 1=1", IMAGE, outputs=2)
    yield layer("Slice", "1=1 2=2,-1", IMAGE, outputs=3)
    for mode in (1, 2):
        yield layer("Padding", f"0=1 1=2 2=3 3=1 4={mode}", IMAGE)
    yield layer("Padding", "0=1 1=2 2=3 3=1 6=4", IMAGE, weights=[plain(4)])
    for parameters in [
        "0=1 1=2 2=1 3=3 4=4 5=2",
        "0=1 3=-233 4=-233 5=-233 6=2 7=1",
        "0=1 3=4 4=9 5=4 6=2",
        "9=-233,1,-3 10=2,-233,0",
        '19="1,//(0h,2)" 20="-(0w,1),0h" 21="2,1"',
    ]:
        yield layer("Crop", parameters, IMAGE)
    yield layer("Crop", "0=1 1=2", IMAGE, (4, 3, 4))


def resizes():
    for method in (1, 2, 3):
        for extra in ["1=2.0 2=3.0", "1=1.5 2=0.75", "3=5 4=11", "3=9 4=8 6=1", "1=1.5 2=1.3 6=1"]:
            yield layer("Interp", f"0={method} {extra}", IMAGE)
        yield layer("Interp", f"0={method} 2=2.0", (4, 6))
    yield layer("Interp", "0=2 5=1", IMAGE, (1, 9, 10))
    yield layer("Interp", '0=2 9="*(0w,2),+(0h,1)"', IMAGE)
    yield layer("Interp", "0=1 3=2 4=3", (6,))


def detections():
    sizes = "-23300=2,8.0,12.0 -23301=2,14.0,20.0 -23302=2,2.0,3.0 13=0.5"
    for extra in ["9=-233 10=-233", "7=0 8=1 9=40 10=30 11=7.0 12=6.0", "9=-233 10=-233 14=1 15=1"]:
        yield layer("PriorBox", f"{sizes} {extra}", (2, 3, 4), (3, 31, 41))
    yield layer("PriorBox", "0=0.2,0.3 2=1.0,2.0,0.5 9=-233 10=-233 13=0.5", (2, 3, 4))
    for limits in ["2=100 3=100", "2=5 3=7"]:
        yield Net(
            {"image": (3, 30, 40), "map": (1, 3, 4), "moves": (144,), "logits": (36, 4)},
            [
                "PriorBox p 2 1 map image priors -23300=1,12.0 -23302=1,2.0 9=-233 10=-233 13=0.5",
                "Softmax s 1 1 logits shares 0=1 1=1",
                "Flatten f 1 1 shares scores",
                f"DetectionOutput d 3 1 moves scores priors y 0=4 1=0.3 4=0.3 {limits}",
            ],
        )
    generator = np.random.default_rng(1)
    corners = generator.uniform(0, 0.5, (20, 2))
    given = {
        "x1": generator.dirichlet([1, 1, 1], 20).T.astype(np.float32, order="C"),
        "x2": np.hstack([corners, corners + 0.4]).astype(np.float32),
    }
    yield layer("DetectionOutput", "0=-233 1=0.4 4=0.4", (80,), (3, 20), (20, 4), given=given)
    yield layer("YoloDetectionOutput", "0=3 1=2 2=0.4 4=1.0,1.5,2.5,2.0", (16, 4, 5))
    anchors = "4=10.0,14.0,23.0,27.0,37.0,58.0,81.0,82.0 6=32.0,16.0"
    for mask in [
        "2=0.5 5=2.0,3.0,0.0,1.0",
        "2=0.5 -23305=4,1073741824,1077936128,0,1065353216",
        "2=0.999 5=2.0,3.0,0.0,1.0",
    ]:
        yield layer("Yolov3DetectionOutput", f"0=3 1=2 {anchors} {mask}", (16, 2, 3), (16, 4, 6))


FAMILIES = [
    convolutions,
    deconvolutions,
    poolings,
    inner_products,
    products,
    attentions,
    recurrences,
    elementwise,
    norms,
    rearrangements,
    cuts,
    resizes,
    detections,
]
CASES = {
    f"{net.lines[-1].split()[0]}-{family.__name__}-{index}": net
    for family in FAMILIES
    for index, net in enumerate(family())
}
