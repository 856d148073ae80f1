"""The models that the JUnit tests and the manual's examples open, in ONNX's text format."""

import numpy as np
import onnx
import onnx.parser

from tests.support import make_model, node

HEADER = '<ir_version: 9, opset_import: ["" : 18, "ai.onnx.ml" : 3, "test" : 1]>'
GRAPHS = {
    "relu": "(float[n] x) => (float[n] y) { y = Relu(x) }",
    "model": "(float[1, 3, 224, 224] x) => (float[1, 3, 1, 1] y) { y = GlobalAveragePool(x) }",
    "two": """(float[2] x, float[2] bias) => (float[2] sum, float[2] negated)
        <float[2] bias = {10, 20}> { sum = Add(x, bias) negated = Neg(x) }""",
    "slow": """(int64 count, float[1] x) => (float[1] y) {
        y = Loop(count, , x) <body = body (int64 i, bool go, float[1] a) => (bool on, float[1] b) {
            on = Identity(go) b = Neg(a) }> }""",
    "cache": """(float[1, n] x, float[1, past] before) => (float[1, total] after, float y) {
        after = Concat <axis = 1> (before, x) y = ReduceSum <keepdims = 0> (after) }""",
    "divide": "(int32[n] x, int32[n] by) => (int32[n] y) { y = Div(x, by) }",
    "square": "(float[n, n] x) => (float[n, n] y) { a = MatMul(x, x) y = MatMul(a, x) }",
    "custom": """(float[n] x) => (float[?] y) {
        y = test.Custom <factor = 3.0, sizes = [4, 5], label = "é",
                         table = int32[2] {7, 8}> (x) }""",
    "custom-text": "(string[n] x) => (string[n] y) { y = test.Custom(x) }",
    "sequence": """(seq(float[?]) parts, float[?] x) => (seq(float[?]) more) {
        more = SequenceInsert(parts, x) }""",
    "optional": "(optional(float[1]) x) => (bool y) { y = OptionalHasElement(x) }",
    "maps": """(map(string, float[]) x) => (seq(map(int64, float[])) y) {
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [5, 6]> (row) }""",
}
NCNN_PARAM = "7767517\n2 2\nInput in 0 1 x 0=2\nScale times 1 1 x y 0=2\n"
TWICE = '<domain: "test", opset_import: ["" : 18]> Custom (x) => (y) { y = Add(x, x) }'


def weighted():
    """y = x + (0, 1, 2, ...) - 1, with two weights of 80 kB."""
    weights = {"ramp": np.arange(20000, dtype=np.float32), "ones": np.ones(20000, np.float32)}
    nodes = [node("Add", "x ramp", "a"), node("Sub", "a ones", "y")]
    return make_model(nodes, {"x": (np.float32, [1])}, {"y": (np.float32, [20000])}, weights)


def write_models(folder):
    for name, graph in GRAPHS.items():
        model = onnx.parser.parse_model(f"{HEADER} graph {graph}")
        onnx.helper.set_model_props(model, {"作者": "😀"})
        onnx.save(model, folder / f"{name}.onnx")
    (folder / "net.param").write_text(NCNN_PARAM)
    (folder / "net.bin").write_bytes(np.float32([10, 20]).tobytes())
    (folder / "twice.function").write_bytes(onnx.parser.parse_function(TWICE).SerializeToString())
    onnx.save(weighted(), folder / "weighted.onnx")
    onnx.save(weighted(), folder / "external.onnx", save_as_external_data=True, location="data.bin")
