"""Prints one dependency group of pyproject.toml as a requirements file: requirements.py GROUP.

The group "build" also gets the build system's requirements and the package's own.
"""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
requirements = project["dependency-groups"][sys.argv[1]]
if sys.argv[1] == "build":
    requirements += project["build-system"]["requires"] + project["project"]["dependencies"]
print("\n".join(requirements))
