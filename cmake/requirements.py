"""Prints what pyproject.toml needs for development, as a requirements file for pip."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
groups = [
    project["build-system"]["requires"],
    project["project"]["dependencies"],
    *project["dependency-groups"].values(),
]
print("\n".join(requirement for group in groups for requirement in group))
