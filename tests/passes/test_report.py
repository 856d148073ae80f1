"""What a user is told of a model that cannot run."""

import json

import numpy as np
import pytest

import ferrule
from ferrule.cli import main
from tests.support import make_graph, make_model, node, random

X = random(2, 3)
VENDOR_OPS = ["FindMax", "TomeMerged", "TomeUnmerge", "UnpadFlashAttentionMix", "SliceTransGeluMul"]


def chain(ops, domain="", **arguments):
    nodes = [
        node(op, f"v{i}", f"v{i + 1}", name=f"/block/{i}", domain=domain)
        for i, op in enumerate(ops)
    ]
    return make_model(nodes, {"v0": X}, f"v{len(ops)}", **arguments)


def refusal(model, kind=ferrule.UnsupportedError):
    with pytest.raises(kind) as caught:
        ferrule.Session(model.SerializeToString())
    return caught.value


def test_many_nodes_of_five_unknown_types_give_one_short_error(capfd):
    error = refusal(chain(VENDOR_OPS * 22, opset=11))
    lines = str(error).splitlines()
    assert len(lines) <= 15
    assert "5 problems in 110 nodes" in lines[0]
    for index, op in enumerate(VENDOR_OPS):
        assert f'{op} (domain ai.onnx, opset 11): 22 nodes, such as "/block/{index}"' in str(error)
    assert "OpRegistry" in str(error) and "--plugin" in str(error)
    assert [(p.kind, p.op, p.domain, p.opset, p.count, p.node) for p in error.problems] == [
        ("unknown_operator", op, "", 11, 22, f"/block/{i}") for i, op in enumerate(VENDOR_OPS)
    ]
    assert capfd.readouterr() == ("", "")


def test_the_message_stays_short_and_the_data_complete():
    error = refusal(chain([f"Op{index}\n" + "é" * 200 for index in range(300)], "a\nb"))
    assert len(str(error).splitlines()) == 15
    assert "and 289 more" in str(error) and "--plugin" in str(error)
    assert len(error.problems) == 300


@pytest.mark.parametrize(
    ("op", "domain", "suggestion"),
    [
        ("Sofmax", "", "Softmax"),
        ("relu", "", "Relu"),
        ("Rehsape", "", "Reshape"),
        ("LayerNorm", "", "LayerNormalization"),
        ("Gelu", "vendor", "Gelu"),
        ("MatMulNBits", "", "com.microsoft.MatMulNBits"),
        ("FindMax", "", None),
    ],
)
def test_a_near_spelling_is_suggested(op, domain, suggestion):
    error = refusal(chain([op], domain))
    assert error.problems[0].suggestion == suggestion
    assert (f"did you mean {suggestion}" in str(error)) == (suggestion is not None)


def test_a_domain_that_is_not_imported_is_still_named():
    model = chain(["aten.add"], "pkg.torch")
    del model.opset_import[:1]
    assert [(p.domain, p.op) for p in refusal(model).problems] == [("pkg.torch", "aten.add")]


def test_every_cause_is_reported_at_once_and_nothing_that_only_follows():
    body = make_graph([node("Hidden", "x", "h")], {}, "h")
    nodes = [
        node("Unknown", "x", "a"),
        node("MatMul", "a w", "b"),
        node("If", "b", "c", then_branch=body, else_branch=body),
        node("MatMul", "x w", "d"),
    ]
    error = refusal(make_model(nodes, {"x": X}, "c d", {"w": random(4, 5)}))
    assert [(p.kind, p.op, p.count) for p in error.problems] == [
        ("unknown_operator", "Unknown", 1),
        ("unknown_operator", "Hidden", 2),
        ("invalid", "MatMul", 1),
    ]


def conflicting(width):
    nodes = [node("Relu", "pixels", "r"), node("MatMul", "r w", "y", name="/head/dense")]
    return make_model(nodes, {"pixels": (np.float32, [2, width])}, "y", {"w": random(4, 5)})


def test_a_shape_conflict_names_the_node_both_shapes_and_the_input():
    at_load = refusal(conflicting(3), ferrule.ModelError)
    with pytest.raises(ferrule.InputError) as at_run:
        ferrule.Session(conflicting("n").SerializeToString()).run({"pixels": X})
    for error in (at_load, at_run.value):
        for part in ('"/head/dense"', "[2,3]", "[4,5]", '"pixels"'):
            assert part in str(error)


def test_inspect_works_on_a_model_that_cannot_run(tmp_path, capsys):
    ops = [f"Vendor{index}Op" for index in range(20)]
    path = tmp_path / "model.onnx"
    path.write_bytes(chain(ops).SerializeToString())
    main(["inspect", str(path)])
    shown = capsys.readouterr().out
    assert "float32[2,3]" in shown and all(op in shown for op in ops)
    main(["inspect", str(path), "--json"])
    assert [problem["op"] for problem in json.loads(capsys.readouterr().out)["problems"]] == ops
