"""The same calls, made to `ferrule.ort` and to ONNX Runtime."""

import queue
import subprocess
import sys
import threading

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import ferrule
import ferrule.ort
from tests.support import make_model, node

X = np.array([[-1, 2, 3], [4, -5, 6]], np.float32)


@pytest.fixture(params=[ferrule.ort, onnxruntime], ids=["ferrule", "onnxruntime"])
def ort(request):
    return request.param


def finished(graph):
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    model.producer_name, model.domain, model.model_version = "tests", "example", 7
    model.doc_string, model.graph.doc_string = "About the model", "About the graph"
    helper.set_model_props(model, {"language": "en"})
    return model.SerializeToString()


def scaling_model():
    """Gives `x * scale`, the Relu of that, and a sequence that holds it."""
    tensors = {
        name: helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", 3])
        for name in ("x", "scaled", "positive")
    }
    nodes = [
        node("Mul", "x scale", "scaled"),
        node("Relu", "scaled", "positive"),
        node("SequenceConstruct", "scaled", "listed"),
    ]
    inputs = [tensors["x"], helper.make_tensor_value_info("scale", TensorProto.FLOAT, [])]
    listed = helper.make_tensor_sequence_value_info("listed", TensorProto.FLOAT, None)
    outputs = [tensors["scaled"], tensors["positive"], listed]
    scale = numpy_helper.from_array(np.float32(2), "scale")
    return finished(helper.make_graph(nodes, "scaling", inputs, outputs, [scale]))


def described(arguments):
    return [(each.name, each.type, each.shape) for each in arguments]


def test_a_session_describes_its_model(ort):
    session = ort.InferenceSession(scaling_model(), providers=["CPUExecutionProvider"])
    assert described(session.get_inputs()) == [("x", "tensor(float)", ["batch", 3])]
    assert described(session.get_overridable_initializers()) == [("scale", "tensor(float)", [])]
    assert described(session.get_outputs())[1:] == [
        ("positive", "tensor(float)", ["batch", 3]),
        ("listed", "seq(tensor(float))", []),
    ]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.graph_name, meta.domain) == ("tests", "scaling", "example")
    assert (meta.description, meta.graph_description) == ("About the model", "About the graph")
    assert (meta.version, meta.custom_metadata_map) == (7, {"language": "en"})
    assert session.get_providers() == ["CPUExecutionProvider"]
    assert session.get_provider_options() == {"CPUExecutionProvider": {}}


@pytest.mark.parametrize("code", [2, 7, 8, 9, 10, 11, 16, 17, 18, 19, 20, 21, 22])
def test_types_have_the_same_names(code):
    ports = [helper.make_tensor_value_info("x", code, [None])]
    model = finished(helper.make_graph([], "same", ports, ports))
    ours, theirs = (each.InferenceSession(model) for each in (ferrule.ort, onnxruntime))
    assert described(ours.get_inputs()) == described(theirs.get_inputs())


def test_outputs_come_as_a_list_in_the_order_asked_for(ort):
    session = ort.InferenceSession(scaling_model())
    for everything in (None, []):
        scaled, _, listed = session.run(everything, {"x": X})
        np.testing.assert_array_equal([scaled, listed[0]], [2 * X, 2 * X])
    feeds = {"x": ort.OrtValue.ortvalue_from_numpy(X), "scale": np.array(-1, np.float32)}
    outputs = session.run(["positive", "scaled"], feeds, ort.RunOptions())
    np.testing.assert_array_equal(outputs, [np.maximum(-X, 0), -X])


def test_errors_have_their_usual_classes(ort, tmp_path):
    errors = ort.capi.onnxruntime_pybind11_state
    session = ort.InferenceSession(scaling_model())
    with pytest.raises(errors.InvalidArgument):
        session.run(None, {"x": X.astype(np.float64)})
    with pytest.raises(ValueError, match="x"):
        session.run(None, {})
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"not a model")


def test_an_unknown_provider_is_passed_over_with_a_warning(ort):
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session = ort.InferenceSession(scaling_model(), providers=providers)
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_options_fix_a_dimension_and_replace_an_initializer(ort):
    options, scale = ort.SessionOptions(), ort.OrtValue.ortvalue_from_numpy(np.array(3, "f"))
    options.add_free_dimension_override_by_name("batch", 2)
    options.add_initializer("scale", scale)
    session = ort.InferenceSession(scaling_model(), options)
    assert session.get_inputs()[0].shape == [2, 3]
    np.testing.assert_array_equal(session.run(["scaled"], {"x": X})[0], 3 * X)
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.InvalidArgument):
        session.run(None, {"x": X[:1]})


def test_values_share_memory_and_describe_themselves(ort):
    array = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(array)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], "tensor(float)", 1)
    assert (value.device_name(), value.data_ptr()) == ("cpu", array.ctypes.data)
    assert (value.is_tensor(), value.has_value(), value.tensor_size_in_bytes()) == (True, True, 24)
    value.update_inplace(X + 1)
    np.testing.assert_array_equal(array, X + 1)
    (output,) = ort.InferenceSession(scaling_model()).run_with_ort_values(["scaled"], {"x": value})
    np.testing.assert_array_equal(output.numpy(), 2 * array)


def test_a_binding_reads_and_writes_the_callers_memory(ort):
    session = ort.InferenceSession(scaling_model())
    binding, x, positive = session.io_binding(), X.copy(), np.zeros_like(X)
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("positive", "cpu", 0, np.float32, x.shape, positive.ctypes.data)
    binding.bind_output("scaled")
    for _ in range(2):
        x *= -1
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(positive, np.maximum(2 * x, 0))
        np.testing.assert_array_equal(binding.copy_outputs_to_cpu(), [positive, 2 * x])

    binding.clear_binding_outputs()
    scaled = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    binding.bind_ortvalue_output("scaled", scaled)
    session.run_with_iobinding(binding)
    assert [value.data_ptr() for value in binding.get_outputs()] == [scaled.data_ptr()]
    np.testing.assert_array_equal(scaled.numpy(), 2 * x)


def test_one_value_may_be_bound_as_an_input_and_as_an_output(ort):
    session = ort.InferenceSession(scaling_model())
    binding, value = session.io_binding(), ort.OrtValue.ortvalue_from_numpy(X.copy())
    binding.bind_ortvalue_input("x", value)
    binding.bind_ortvalue_output("scaled", value)
    for _ in range(2):
        session.run_with_iobinding(binding)
    np.testing.assert_array_equal(value.numpy(), 4 * X)


def test_an_asynchronous_run_calls_back():
    calls = queue.Queue()
    session = ferrule.ort.InferenceSession(scaling_model())
    session.run_async(["scaled"], {"x": X}, lambda *given: calls.put(given), "mine")
    outputs, user_data, error = calls.get()
    np.testing.assert_array_equal(outputs, [2 * X])
    assert (user_data, error) == ("mine", "")
    session.run_async(None, {}, lambda *given: calls.put(given), None)
    assert '"x"' in calls.get()[2]


def test_terminate_ends_a_run_in_flight_and_the_next():
    flags = [helper.make_tensor_value_info(name, TensorProto.BOOL, []) for name in "abcd"]
    count = helper.make_tensor_value_info("count", TensorProto.INT64, [])
    nodes = [node("Identity", "a", "c"), node("Not", "b", "d")]
    body = helper.make_graph(nodes, "body", [count, *flags[:2]], flags[2:])
    endless = make_model([node("Loop", ["", "go", "go"], "y", body=body)], {"go": (bool, [])}, "y")
    session = ferrule.ort.InferenceSession(endless.SerializeToString())
    options = ferrule.ort.RunOptions()
    threading.Timer(0.05, setattr, [options, "terminate", True]).start()
    for _ in range(2):
        with pytest.raises(ferrule.CancelledError):
            session.run(None, {"go": np.array(True)}, options)


def test_an_option_that_is_not_honoured_and_could_change_results_is_an_error():
    options = ferrule.ort.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    assert options.get_session_config_entry("session.intra_op.allow_spinning") == "1"
    providers = [("CPUExecutionProvider", {"unheard_of": "1"})]
    for attempt in (
        lambda: options.add_session_config_entry("session.set_denormal_as_zero", "1"),
        lambda: options.add_session_config_entry("optimization.enable_gelu_approximation", "1"),
        lambda: options.register_custom_ops_library("operators.so"),
        lambda: ferrule.ort.RunOptions().add_run_config_entry("unheard.of", "1"),
        lambda: ferrule.ort.InferenceSession(scaling_model(), providers=providers),
        lambda: ferrule.ort.set_seed(1),
    ):
        with pytest.raises(ferrule.UnsupportedError):
            attempt()
    with pytest.raises(AttributeError):
        options.intra_op_threads = 1


def test_options_reach_the_session():
    options = ferrule.ort.SessionOptions()
    options.intra_op_num_threads = 1
    providers = [("CPUExecutionProvider", {"memory_limit": "4MiB"})]
    session = ferrule.ort.InferenceSession(scaling_model(), options, providers)._session
    assert (session.threads, session.memory()["cpu"].limit) == (1, 4 << 20)


def test_install_takes_the_place_of_onnxruntime():
    program = """
import importlib.util, ferrule.ort
ferrule.ort.install()
ferrule.ort.install()
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert onnxruntime is ferrule.ort and InvalidArgument is ferrule.InputError
assert importlib.util.find_spec("onnxruntime") is not None
"""
    assert subprocess.run([sys.executable, "-Werror", "-c", program]).returncode == 0
