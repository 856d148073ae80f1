import json

import ferrule
from tests.support.paths import REPOSITORY


def test_the_npm_package_has_the_version_of_the_library():
    manifest = json.loads((REPOSITORY / "js-wasm/package.json").read_text())
    assert manifest["version"] == ferrule.__version__
