"""Where nodes run, and why."""

import itertools
import json

import numpy as np
import pytest

import ferrule
from ferrule.cli import main
from tests.gpu.small_models import WIDTH, climbed, encoded, encoder, tower
from tests.support import assert_same, make_graph, make_model, node, random
from tests.support.gpu import APIS, shared_device

MIB = 1 << 20


@pytest.fixture
def both_apis():
    for api in APIS:
        shared_device(api)


def devices_by_node(session):
    return {entry.node: entry.device for entry in session.placement()}


def with_host_operators():
    """Has a Det and two TopKs, which no GPU runs, among nodes that they do."""
    nodes = [
        node("Tanh", "x", "bent", name="bend"),
        node("Det", "bent", "volumes", name="volume"),
        node("TopK", "volumes two", "best ranks", name="first"),
        node("TopK", "best one", "top place", name="second"),
    ]
    inputs = {"x": (np.float32, [4, 2, 2])}
    return make_model(nodes, inputs, "top", {"two": [2], "one": [1]}).SerializeToString()


def test_one_session_spans_the_cpu_and_both_apis(both_apis):
    rules = {"op:Tanh": "cpu", "/encoder/*": "opencl"}
    session = ferrule.Session(encoder(), "vulkan", device_map=rules, fallback=False)
    assert [(entry.node, entry.device, entry.reason) for entry in session.placement()] == [
        ("/encoder/scale", "opencl:0", 'the device map\'s rule "/encoder/*"'),
        ("/encoder/bend", "cpu", 'the device map\'s rule "op:Tanh"'),
        ("/head/add", "vulkan:0", "the session's device"),
    ]
    assert list(session.memory()) == ["cpu", "vulkan:0", "opencl:0"]
    for rows in (3, 0, 70):
        x = random(rows, WIDTH)
        assert_same(session.run({"x": x})["y"], encoded(x))


@pytest.mark.parametrize(("first", "second"), [APIS, APIS[::-1]])
def test_values_pass_from_one_api_to_the_other(both_apis, first, second):
    session = ferrule.Session(encoder(), first, device_map={"*/bend": second})
    for _ in range(2):
        x = random(5, WIDTH)
        assert_same(session.run({"x": x})["y"], encoded(x))


@pytest.mark.parametrize("pattern", ["/decoder/*", "op:Conv", "encoder"])
def test_rule_that_matches_nothing_is_an_error(api, pattern):
    with pytest.raises(ferrule.ArgumentError, match=r"device map.*matches no node") as raised:
        ferrule.Session(encoder(), device_map={"op:Add": api, pattern: api})
    assert pattern in str(raised.value)
    with pytest.raises(ferrule.ArgumentError, match=r"precision map.*matches no node"):
        ferrule.Session(encoder(), api, precision_map={pattern: "fp16"})


def test_node_that_the_device_lacks_moves_to_the_cpu_with_a_reason(api):
    session = ferrule.Session(with_host_operators(), api)
    moved = [entry for entry in session.placement() if entry.device == "cpu"]
    assert [entry.node for entry in moved] == ["volume", "first", "second"]
    assert all(entry.reason.startswith(f"fallback: {api}:0") for entry in moved)
    x = random(4, 2, 2)
    assert_same(session.run({"x": x})["top"], np.linalg.det(np.tanh(x)).max(keepdims=True))


def test_without_fallback_loading_lists_all_that_the_device_lacks(api):
    with pytest.raises(ferrule.UnsupportedError, match=rf"(?s)Det.*{api}:0.*TopK") as raised:
        ferrule.Session(with_host_operators(), api, fallback=False)
    assert [(each.op, each.count) for each in raised.value.problems] == [("Det", 1), ("TopK", 2)]
    assert "device map" in str(raised.value)
    del raised
    rules = {"op:Det": "cpu", "op:TopK": "cpu"}
    session = ferrule.Session(with_host_operators(), api, device_map=rules, fallback=False)
    assert devices_by_node(session)["bend"] == f"{api}:0"


def test_shape_arithmetic_and_control_flow_are_no_fallback(api):
    def branch(op):
        return make_graph([node(op, "flat flat", op, name=op)], {}, {op: (np.float32, None)})

    nodes = [
        node("Size", "x", "count", name="size"),
        node("Unsqueeze", "count zero", "shape"),
        node("Reshape", "x shape", "flat"),
        node("If", "adds", "y", then_branch=branch("Add"), else_branch=branch("Mul"), name="if"),
    ]
    inputs = {"x": (np.float32, ["n", "m"]), "adds": (np.bool_, [])}
    model = make_model(nodes, inputs, "y", {"zero": [0]}).SerializeToString()
    session = ferrule.Session(model, api, fallback=False, optimize=False)
    placed = {
        entry.node: (entry.device, entry.reason.split(",")[0]) for entry in session.placement()
    }
    assert placed["size"] == ("cpu", "shape arithmetic")
    assert placed["if"] == ("cpu", "control flow")
    assert placed["Add"] == placed["Mul"] == (f"{api}:0", "the session's device")
    x = random(3, 4)
    assert_same(session.run({"x": x, "adds": True})["y"], 2 * x.ravel())
    assert_same(session.run({"x": x, "adds": False})["y"], x.ravel() ** 2)


def test_precision_map_keeps_chosen_nodes_in_fp32(api):
    nodes = [node("Add", "x big", "sum", name="raise"), node("Sub", "sum big", "y", name="lower")]
    feeds = {"x": np.float32([0.25, 0.5, 0.75, 1.25]), "big": np.full(4, 4096, np.float32)}
    model = make_model(nodes, feeds, "y").SerializeToString()

    def run(**options):
        session = ferrule.Session(model, api, fallback=False, optimize=False, **options)
        return session.run(feeds)["y"].tolist()

    # Beside 4096, float16 has steps of 4.
    assert run(precision="fp16") == run(precision_map={"*": "fp16"}) == [0, 0, 0, 0]
    assert run(precision="fp16", precision_map={"raise": "fp32"}) == feeds["x"].tolist()
    assert run(precision="fp16", precision_map={"op:Sub": "fp32"}) == feeds["x"].tolist()


def test_precision_that_a_device_lacks_is_reported(api):
    session = ferrule.Session(encoder(), api, precision="bf16")
    assert all(entry.reason.endswith("computes this in fp32") for entry in session.placement())


def test_automatic_map_fills_each_device_in_turn(both_apis):
    weights = random(64, MIB // 16)
    allocators = [ferrule.Allocator(api, "10MiB") for api in APIS]
    session = ferrule.Session(tower(weights), device_map="auto", allocators=allocators)
    stretches = [name for name, _ in itertools.groupby(devices_by_node(session).values())]
    assert stretches == ["vulkan:0", "opencl:0", "cpu"]
    assert "automatic" in session.placement()[0].reason
    (y,) = session.run({"y0": weights[0]}).values()
    assert_same(y, climbed(weights[0], weights))
    assert all(5 * MIB < allocator.stats().peak <= 10 * MIB for allocator in allocators)


def test_automatic_map_leaves_nothing_to_the_cpu_if_all_fits(api):
    session = ferrule.Session(encoder(), api, device_map="auto")
    assert set(devices_by_node(session).values()) == {f"{api}:0"}


def test_auto_never_picks_a_software_gpu():
    real = [device.name for device in ferrule.devices()[1:] if not device.software]
    assert ferrule.Device("auto").name == [*real, "cpu"][0]
    for options in ({"device": "auto"}, {"device_map": "auto"}):
        used = devices_by_node(ferrule.Session(encoder(), **options))
        assert set(used.values()) == {[*real, "cpu"][0]}


def test_device_that_is_not_there_is_named(api):
    with pytest.raises(ferrule.DeviceError, match=f"no device.*{api}:99"):
        ferrule.Session(encoder(), f"{api}:99")


def command(capsys, *arguments):
    status = main([*map(str, arguments), "--json"])
    return status, json.loads(capsys.readouterr().out)


def test_inspect_says_where_each_node_runs(api, tmp_path, capsys):
    path = tmp_path / "model.onnx"
    path.write_bytes(with_host_operators())
    assert main(["inspect", str(path), "--device", api, "--nodes", "--shape", "x=4,2,2"]) == 0
    rows = {line.split()[0]: line for line in capsys.readouterr().out.splitlines() if line}
    assert f"{api}:0" in rows["bend"]
    assert f"fallback: {api}:0" in rows["volume"]
    _, result = command(capsys, "inspect", path, "--device", api, "--no-fallback")
    assert [problem["op"] for problem in result["problems"]] == ["Det", "TopK"]


def test_command_limits_and_fills_a_gpu(api, tmp_path, capsys):
    path = tmp_path / "model.onnx"
    path.write_bytes(tower(random(56, MIB // 16)))
    limited = [path, "--device", api, "--memory-limit", "12MiB"]
    status, result = command(capsys, "run", *limited)
    assert (status, result["error"]["type"]) == (1, "OutOfMemoryError")
    _, result = command(capsys, "inspect", *limited, "--device-map", "auto")
    assert {entry["device"] for entry in result["placement"]} == {f"{api}:0", "cpu"}
    assert command(capsys, "run", *limited, "--device-map", "auto")[0] == 0


def test_devices_command_shows_memory_and_features(api, capsys):
    device = shared_device(api)
    assert main(["devices"]) == 0
    text = capsys.readouterr().out
    assert f"{api}:0: {device.description}, " in text
    assert " ".join(device.features) in text
    assert device.memory > 64 * MIB
