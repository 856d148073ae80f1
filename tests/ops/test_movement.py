"""Transpose, Expand, Tile, DepthToSpace and SpaceToDepth."""

import itertools

import ml_dtypes
import numpy as np
import pytest

import ferrule
from tests.support import check_node, random, run_node

ELEMENT_TYPES = [np.uint8, np.float16, np.float32, np.int64, np.complex128, ml_dtypes.uint4]


@pytest.mark.parametrize("perm", list(itertools.permutations(range(4))))
def test_transpose_takes_every_order(perm):
    x = random(2, 7, 1, 5) if perm[0] % 2 else random(3, 4, 9, 6)
    check_node("Transpose", [x], perm=perm, expected=x.transpose(perm))


@pytest.mark.parametrize(
    "shape", [(3, 4099), (4099, 3), (2, 700), (700, 2), (67, 131), (256, 256), (5, 1), (0, 3)]
)
def test_transpose_covers_whole_and_partial_tiles_on_threads(shape):
    x = random(3, *shape)
    expected = x.transpose(0, 2, 1)
    check_node("Transpose", [x], perm=[0, 2, 1], expected=expected, options={"threads": 3})


@pytest.mark.parametrize("dtype", [*ELEMENT_TYPES, str])
def test_movement_keeps_every_type(dtype):
    x = (np.arange(70) % 13).reshape(5, 1, 14).astype(dtype)
    check_node("Transpose", [x], expected=x.T)
    check_node("Expand", [x, [2, 1, 3, 1]], expected=np.broadcast_to(x, (2, 5, 3, 14)))
    check_node("Tile", [x, [2, 1, 2]], expected=np.tile(x, (2, 1, 2)))


@pytest.mark.parametrize("perm", [[0], [0, 0], [0, 2], [0, 1, 2]])
def test_transpose_refuses_what_is_no_permutation(perm):
    with pytest.raises(ferrule.ModelError, match="Transpose"):
        run_node("Transpose", [random(2, 3)], perm=perm)


@pytest.mark.parametrize(
    ("shape", "target"),
    [((), [2, 3]), ((3, 1), [2, 1, 6]), ((2, 3), [1]), ((1, 3), [0, 3]), ((300, 1), [300, 500])],
)
def test_expand_broadcasts_both_ways(shape, target):
    check_node("Expand", [random(*shape), target], options={"threads": 3})


@pytest.mark.parametrize("target", [[2, 2], [-1, 3], [2**40, 2**40, 1, 1]])
def test_expand_refuses_a_wrong_shape(target):
    with pytest.raises(ferrule.Error, match="Expand"):
        run_node("Expand", [random(2, 3), target])


@pytest.mark.parametrize("repeats", [[1, 1, 1], [3, 1, 1], [1, 2, 3], [2, 0, 1]])
def test_tile_repeats_each_axis(repeats):
    check_node("Tile", [random(2, 3, 4), repeats])


def test_the_first_tile_repeats_one_axis():
    x = random(2, 3)
    check_node("Tile", [x, 2.0, 1.0], opset=1, expected=np.tile(x, (1, 2)))


@pytest.mark.parametrize("repeats", [[2], [1, -1], [2**40, 2**40]])
def test_tile_refuses_wrong_repeats(repeats):
    with pytest.raises(ferrule.Error, match="Tile"):
        run_node("Tile", [random(2, 3), repeats])


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
@pytest.mark.parametrize("blocksize", [1, 2, 3])
def test_blocks_move_between_depth_and_space(mode, blocksize):
    arguments = {"blocksize": blocksize, "mode": mode}
    check_node("DepthToSpace", [random(2, 36, 3, 5)], **arguments)
    check_node("SpaceToDepth", [random(2, 3, 6, 12)], opset=28, reference="onnx", **arguments)


@pytest.mark.parametrize("op", ["DepthToSpace", "SpaceToDepth"])
@pytest.mark.parametrize("blocksize", [0, -2, 3, 2**40])
def test_a_block_size_must_divide(op, blocksize):
    with pytest.raises(ferrule.ModelError, match=op):
        run_node(op, [random(1, 4, 4, 4)], blocksize=blocksize)
