"""ai.onnx.ml's operators that prepare features and present results."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import ferrule
from tests.support import assert_same, check_node, make_model, node, random, run_node, run_reference

ML = {"domain": "ai.onnx.ml"}
DTYPES = [np.float32, np.float64, np.int32, np.int64]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("count", [1, 3])
def test_scaler(dtype, count):
    lists = {"offset": random(count).tolist(), "scale": random(count).tolist()}
    check_node("Scaler", [random(4, 3, dtype=dtype)], **lists, **ML)


@pytest.mark.parametrize("norm", ["MAX", "L1", "L2"])
def test_normalizer_leaves_a_row_of_zeros(norm):
    check_node("Normalizer", [[[1.0, -5, 2], [0, 0, 0]]], norm=norm, **ML)
    check_node("Normalizer", [[3, 4]], norm=norm, **ML)


def test_imputer():
    floats = {"imputed_value_floats": [7.0, 8.0], "replaced_value_float": np.nan}
    check_node("Imputer", [[[np.nan, 1], [0, np.nan]]], **floats, **ML)
    integers = {"imputed_value_int64s": [2**60 + 1], "replaced_value_int64": -1}
    check_node("Imputer", [[[-1, 2**60 + 3]]], **integers, **ML)


def test_binarizer():
    check_node("Binarizer", [[0.5, 0.6, -1]], threshold=0.5, **ML)


def test_one_hot_encoder():
    check_node("OneHotEncoder", [[["b", "?"], ["", "a"]]], cats_strings=["a", "b", ""], **ML)
    check_node("OneHotEncoder", [[4.0, 2.5, 9]], cats_int64s=[2, 4], **ML)


@pytest.mark.parametrize("keys", ["strings", "int64s", "floats"])
@pytest.mark.parametrize("values", ["strings", "int64s", "floats"])
def test_label_encoder(keys, values):
    lists = {"strings": ["a", "", "c"], "int64s": [2**60, 2**60 + 1, -3], "floats": [0.5, 0.0, 2.0]}
    attributes = {f"keys_{keys}": lists[keys][:2], f"values_{values}": lists[values][1:]}
    check_node("LabelEncoder", [lists[keys]], **attributes, **ML)


def test_label_encoder_finds_nan_and_takes_tensors():
    tensors = {
        "keys_tensor": np.array([np.nan, 0]),
        "values_tensor": np.array([1, 2], np.int16),
        "default_tensor": np.array([9], np.int16),
    }
    expected = np.array([2, 1, 9], np.int16)
    x = np.array([-0.0, -np.nan, 1])
    check_node("LabelEncoder", [x], opset=4, expected=expected, **tensors, **ML)


@pytest.mark.parametrize("x", [["b", "z"], [1, 5, -1, 0]])
def test_mappings_that_go_both_ways(x):
    check_node("LabelEncoder", [x], opset=1, classes_strings=["a", "b"], default_int64=7, **ML)
    check_node("CategoryMapper", [x], cats_strings=["a", "b"], cats_int64s=[5, 1], **ML)


@pytest.mark.parametrize("x", [random(2, 3, 4), ["a", "b", "c", "d"]])
def test_array_feature_extractor(x):
    check_node("ArrayFeatureExtractor", [x, [[3], [0], [3]]], **ML)


def test_feature_vectorizer_cuts_and_pads():
    check_node("FeatureVectorizer", [random(2, 3), random(2, 1)], inputdimensions=[2, 3], **ML)


@pytest.mark.parametrize("labels", [{"classlabels_int64s": [7, 3]}, {"classlabels_strings": "ab"}])
@pytest.mark.parametrize("shape", [(2,), (3, 2)])
def test_zip_map(labels, shape):
    x = random(*shape)
    ((name, keys),) = labels.items()
    (maps,) = run_node("ZipMap", [x], **{name: list(keys)}, **ML)
    assert maps == [dict(zip(keys, row, strict=True)) for row in x.reshape(-1, 2).tolist()]


def check_map_node(op, x, key_type, value_type, **attributes):
    entries = helper.make_map_type_proto(key_type, helper.make_tensor_type_proto(value_type, []))
    nodes = [node(op, "x", "y", **attributes, **ML)]
    model = make_model(nodes, [helper.make_value_info("x", entries)], "y")
    actual = ferrule.Session(model.SerializeToString()).run({"x": x})["y"]
    assert_same(actual, run_reference(model, {"x": x})[0])


def test_dict_vectorizer():
    types = TensorProto.STRING, TensorProto.FLOAT
    check_map_node("DictVectorizer", {"c": 2.0, "z": 1.0}, *types, string_vocabulary=["a", "c"])


@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
@pytest.mark.parametrize("target", ["TO_FLOAT", "TO_INT64"])
def test_cast_map(form, target):
    types = TensorProto.INT64, TensorProto.FLOAT
    x = {3: 1.5, 1: 2.5, 9: 4.0}
    check_map_node("CastMap", x, *types, map_form=form, cast_to=target, max_map=5)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Scaler", [random(2, 3)], {"scale": [1.0, 2.0]}, "scale has 2 values"),
        ("Imputer", [[1]], {"imputed_value_floats": [1.0]}, "imputed_value_int64s"),
        ("OneHotEncoder", [["x"]], {"cats_strings": ["a"], "zeros": 0}, '"x" is not a known'),
        ("OneHotEncoder", [["x"]], {"cats_int64s": [1]}, "keys are int64"),
        ("LabelEncoder", [[1]], {"keys_int64s": [1, 2], "values_floats": [1.0]}, "2 items"),
        ("ArrayFeatureExtractor", [random(2, 3), [3]], {}, "index 3"),
        ("FeatureVectorizer", [random(2, 3), random(3, 3)], {"inputdimensions": [3, 3]}, "input 1"),
        ("ZipMap", [random(2, 3)], {"classlabels_int64s": [1, 2]}, r"\[2,2\]"),
        ("DictVectorizer", [[1]], {"int64_vocabulary": [1]}, "must be a map"),
    ],
)
def test_refuses(op, inputs, attributes, message):
    with pytest.raises(ferrule.Error, match=message):
        run_node(op, inputs, **attributes, **ML)
