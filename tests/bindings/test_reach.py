"""Each function of the API description is reached from each binding, or has a reason not to be.

A file in `reach/` gives one binding's hand-written `sources`, as globs, and its `unreached`
functions: patterns of names, each with the reason.
"""

import re
import tomllib
from fnmatch import fnmatch
from pathlib import Path

import pytest
from generator.names import camel_case
from generator.reader import read_api

ROOT = Path(__file__).parents[2]
BINDINGS = sorted((Path(__file__).parent / "reach").glob("*.toml"))
FUNCTIONS = [function.name for function in read_api(ROOT / "capi/description").functions()]


def unreached_functions(globs):
    """Those that no source calls, in C or as a member of the generated glue."""
    text = "\n".join(path.read_text() for glob in globs for path in ROOT.glob(glob))
    named = set(re.findall(r"(?:\bfer_|\b_fer_|\.|::)(\w+)", text))
    return [name for name in FUNCTIONS if not named & {name, camel_case(name)}]


@pytest.mark.parametrize("binding", BINDINGS, ids=lambda path: path.stem)
def test_each_function_is_reached_or_excused(binding):
    record = tomllib.loads(binding.read_text())
    unreached, reasons = unreached_functions(record["sources"]), record["unreached"]
    assert all(reasons.values())
    unexcused = [name for name in unreached if not any(fnmatch(name, each) for each in reasons)]
    assert unexcused == []
    needless = [each for each in reasons if not any(fnmatch(name, each) for name in unreached)]
    assert needless == []
