"""Each layer against the ncnn package."""

import re

import pytest

import ferrule
from tests.support import REPOSITORY
from tests.support.ncnn.cases import CASES
from tests.support.ncnn.nets import assert_same_outputs, run_ncnn


@pytest.mark.parametrize("name", CASES)
def test_a_layer_agrees_with_ncnn(name, tmp_path):
    net = CASES[name]
    feeds = net.feeds()
    expected = run_ncnn(net.save(tmp_path), feeds)
    for declare, optimize in [(True, True), (False, True), (True, False)]:
        session = ferrule.Session((net.param(declare), net.weights), threads=1, optimize=optimize)
        assert_same_outputs(session.run(feeds), expected, net.tolerance)


def test_the_page_lists_the_layers_that_are_tested():
    page = (REPOSITORY / "docs/ncnn.md").read_text()
    table = page.partition("## Layers")[2].partition("\n\n")[2].partition("\n\n")[0]
    rows = [row.split("|")[2] for row in table.splitlines()[2:]]
    tested = {line.split()[0] for net in CASES.values() for line in net.param().splitlines()[2:]}
    assert set(re.findall(r"\w+", " ".join(rows))) == tested
