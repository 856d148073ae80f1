"""The ONNX suite's node cases pass on GPUs, and those of the GPU's families without the CPU."""
# ruff: noqa: SIM905

from pathlib import Path

import onnx
import pytest

import ferrule
from tests.conformance.cases import check_case, load_cases
from tests.conformance.run import read_misses

EXCEPTIONS = Path(__file__).with_name("exceptions.txt")

FAMILIES = {
    "products": "CausalConvWithState Conv ConvTranspose DeformConv Einsum Gemm MatMul Attention"
    " RotaryEmbedding",
    "norms": "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization"
    " LpNormalization LRN MeanVarianceNormalization RMSNormalization Softmax LogSoftmax Hardmax",
    "pooling": "AveragePool GlobalAveragePool GlobalMaxPool GlobalLpPool LpPool MaxPool MaxUnpool",
    "resampling": "Col2Im GridSample Resize Upsample",
    "reductions": "ArgMax ArgMin CumProd CumSum ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp"
    " ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
    "elementwise": "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot"
    " BitwiseOr BitwiseXor Ceil Celu Clip Cos Cosh Div Elu Equal Erf Exp Floor Gelu Greater"
    " GreaterOrEqual HardSigmoid HardSwish IsInf IsNaN LeakyRelu Less LessOrEqual Log Max Mean Min"
    " Mish Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh"
    " Softplus Softsign Sqrt Sub Sum Swish Tan Tanh ThresholdedRelu Where Xor",
    "casts": "BitCast Cast CastLike DequantizeLinear QuantizeLinear",
    "indexing": "Gather GatherElements GatherND OneHot Scatter ScatterElements ScatterND"
    " TensorScatter",
    "movement": "CenterCropPad Concat Constant ConstantOfShape DepthToSpace Expand EyeLike Flatten"
    " Identity Pad Range Reshape ReverseSequence Shape Size Slice SpaceToDepth Split Squeeze Tile"
    " Transpose Trilu Unsqueeze",
}
OPERATORS = {op for names in FAMILIES.values() for op in names.split()}
TYPES = {
    onnx.TensorProto.DataType.Value(name)
    for name in "FLOAT FLOAT16 BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64".split()
}


def belongs_on_gpu(case):
    graph = case.model.graph
    return all(node.op_type in OPERATORS for node in graph.node) and all(
        port.type.tensor_type.elem_type in TYPES for port in [*graph.input, *graph.output]
    )


def outcome(case, device):
    """Returns None if all is well; else "falls back" or "fails", and the details."""
    refusal = None
    try:
        if belongs_on_gpu(case):
            try:
                return check_case(case, "rewritten", device=device, fallback=False)
            except ferrule.UnsupportedError as error:
                refusal = "falls back", error.problems[0].message if error.problems else str(error)
        check_case(case, "rewritten", device=device)
    except (AssertionError, ferrule.Error) as error:
        return "fails", " ".join(str(error).split())[:300]
    return refusal


@pytest.mark.slow
def test_node_cases_pass_but_for_the_listed_ones(api):
    missed_on_cpu = read_misses()
    cases = [case for case in load_cases() if case.name not in missed_on_cpu]
    outcomes = {case.name: found for case in cases if (found := outcome(case, api))}
    listed = read_misses(EXCEPTIONS)
    unlisted = [
        f"{name}: {kind}: {details}"
        for name, (kind, details) in outcomes.items()
        if not listed.get(name, "").startswith(kind)
    ]
    assert not unlisted, "\n".join(unlisted)
    # Whether a rounding error passes a tolerance is up to the driver.
    assert [name for name in listed if name not in outcomes and "falls back" in listed[name]] == []
