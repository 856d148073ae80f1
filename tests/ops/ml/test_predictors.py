"""The corners of ai.onnx.ml's classifiers and regressors that scikit-learn does not reach."""

import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node

ML = {"domain": "ai.onnx.ml"}
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]

# Two trees of one branch each, with their nodes out of order.
STUMPS = {
    "nodes_treeids": [5, 5, 5, 2, 2, 2],
    "nodes_nodeids": [0, 2, 1, 0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"] * 2,
    "nodes_featureids": [0, 0, 0, 1, 0, 0],
    "nodes_values": [1.0, 0.0, 0.0] * 2,
    "nodes_truenodeids": [1, 0, 0] * 2,
    "nodes_falsenodeids": [2, 0, 0] * 2,
    "target_treeids": [5, 5, 2, 2],
    "target_nodeids": [1, 2, 1, 2],
    "target_ids": [0, 1, 0, 0],
    "target_weights": [1.0, -2.0, 0.0, 8.0],
    "n_targets": 2,
}
ROWS = np.array([[a, b] for a in (0, 1, 2, np.nan, -np.inf) for b in (1, 2, np.nan)], np.float32)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("missing", [0, 1])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_comparison_routes_ties_and_nan(mode, missing, dtype):
    branches = {
        "nodes_modes": [f"BRANCH_{mode}", "LEAF", "LEAF"] * 2,
        "nodes_missing_value_tracks_true": [missing, 0, 0, 0, 0, 0],
    }
    check_node("TreeEnsembleRegressor", [ROWS.astype(dtype)], **(STUMPS | branches), **ML)


@pytest.mark.parametrize(
    ("aggregate", "expected"),
    [
        ("SUM", [[9.0, 0], [0, -2]]),
        ("AVERAGE", [[4.5, 0], [0, -1]]),
        ("MIN", [[1.0, 0], [0, -2]]),
        ("MAX", [[8.0, 0], [0, -2]]),
    ],
)
def test_leaves_are_aggregated_and_the_base_is_added(aggregate, expected):
    attributes = {"aggregate_function": aggregate, "base_values": [0.5, 0.25], **STUMPS, **ML}
    expected = np.float32(expected) + np.float32([0.5, 0.25])
    check_node("TreeEnsembleRegressor", [[[0.0, 2], [2, 0]]], expected=expected, **attributes)


def test_trees_take_integers_one_row_and_no_rows():
    check_node("TreeEnsembleRegressor", [[2, 2]], expected=[[8.0, -2]], **STUMPS, **ML)
    check_node("TreeEnsembleRegressor", [ROWS[:0]], expected=ROWS[:0], **STUMPS, **ML)


POSITIONED = {
    "opset": 5,
    "n_targets": 1,
    "tree_roots": [0],
    "nodes_modes": np.array([6, 6], np.uint8),
    "nodes_featureids": [0, 1],
    "nodes_splits": np.zeros(2, np.float32),
    "nodes_truenodeids": [1, 1],
    "nodes_trueleafs": [0, 1],
    "nodes_falsenodeids": [0, 2],
    "nodes_falseleafs": [1, 1],
    "membership_values": np.array([0, 2, np.nan, 1, np.nan], np.float32),
    "leaf_targetids": [0, 0, 0],
    "leaf_weights": np.array([1, 2, 4], np.float32),
}


def test_a_branch_may_test_membership():
    inner = np.where(ROWS[:, 1:] == 1, 2, 4)
    expected = np.where(np.isin(ROWS[:, :1], [0, 2]), inner, 1).astype(np.float32)
    check_node("TreeEnsemble", [ROWS], expected=expected, **POSITIONED, **ML)


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"])
def test_scores_are_transformed(transform):
    attributes = {
        "coefficients": [0.2, 0.1, 0.0, 0.0, 0.3, 0.5],
        "intercepts": [0.1, 0.0 if transform == "SOFTMAX_ZERO" else 0.4, 0.05],
        "post_transform": transform,
    }
    x = random(5, 2, low=0, high=1)
    check_node("LinearRegressor", [x], targets=3, atol=1e-3, **attributes, **ML)
    check_node(
        "LinearClassifier", [x], 2, classlabels_ints=[7, 8, 9], atol=1e-3, **attributes, **ML
    )


def test_machines_without_support_vectors_are_linear():
    shared = {"rho": [0.5], "kernel_params": [0.0, 0.0, 0.0], **ML}
    check_node("SVMRegressor", [random(4, 2)], coefficients=[1.0, -2.0], **shared)
    x, weights = random(4, 2), random(3, 2)
    scores = x @ weights.T + 0.5
    attributes = {"coefficients": weights.ravel().tolist(), "classlabels_ints": [0, 1, 2]}
    check_node("SVMClassifier", [x], 2, expected=(scores.argmax(1), scores), **attributes, **shared)


MACHINE = {
    "classlabels_ints": [0, 1],
    "vectors_per_class": [1, 1],
    "support_vectors": [1.0] * 4,
    "coefficients": [1.0, -1.0],
    "rho": [0.0],
}


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("TreeEnsembleRegressor", STUMPS | {"nodes_truenodeids": [0] * 6}, "cycle"),
        ("TreeEnsembleRegressor", STUMPS | {"nodes_truenodeids": [7] * 6}, "tree 5 has no node 7"),
        ("TreeEnsembleRegressor", STUMPS | {"nodes_nodeids": [0] * 6}, "node 0 twice"),
        ("TreeEnsembleRegressor", STUMPS | {"nodes_featureids": [2] * 6}, "read 3 features"),
        ("TreeEnsembleRegressor", STUMPS | {"nodes_featureids": [-1] * 6}, "holds -1"),
        ("TreeEnsembleRegressor", STUMPS | {"nodes_featureids": [0]}, "6 items, not 1"),
        ("TreeEnsembleRegressor", STUMPS | {"nodes_modes": ["UP"] * 6}, '"UP"'),
        ("TreeEnsembleRegressor", STUMPS | {"target_ids": [2] * 4}, "target is 2"),
        ("TreeEnsembleRegressor", STUMPS | {"base_values": [1.0] * 3}, "base_values"),
        ("TreeEnsemble", POSITIONED | {"nodes_trueleafs": [0, 0]}, "cycle"),
        ("TreeEnsemble", POSITIONED | {"nodes_falsenodeids": [0, 3]}, "position is 3"),
        ("TreeEnsemble", POSITIONED | {"tree_roots": [2]}, "root"),
        ("TreeEnsemble", POSITIONED | {"membership_values": np.ones(1, np.float32)}, "membership"),
        ("LinearRegressor", {"coefficients": [1.0] * 3}, "takes 3 features"),
        ("LinearRegressor", {"coefficients": [1.0] * 3, "targets": 2}, "do not make 2 rows"),
        ("LinearClassifier", {"coefficients": [1.0] * 2}, "classlabels"),
        ("SVMClassifier", MACHINE | {"vectors_per_class": [3, -1]}, "holds -1"),
        ("SVMClassifier", MACHINE | {"coefficients": [1.0]}, "coefficients"),
        ("SVMClassifier", MACHINE | {"prob_a": [1.0]}, "prob_b"),
    ],
)
def test_refuses(op, attributes, message):
    with pytest.raises(ferrule.Error, match=message):
        run_node(op, [ROWS], **attributes, **ML)
