"""Writes Maven's project files."""

from collections.abc import Sequence
from dataclasses import dataclass

GROUP = "dev.ferrule"


@dataclass(frozen=True)
class Artifact:
    """Dependencies are spelled "group:artifact:version"."""

    name: str
    description: str
    dependencies: Sequence[str] = ()
    # Compiled against, and not passed on to the artifact's users.
    provided: Sequence[str] = ()
    packaging: str = "jar"


def dependency(coordinates: str, scope: str) -> str:
    group, name, version = coordinates.split(":")
    return f"""\
    <dependency>
      <groupId>{group}</groupId>
      <artifactId>{name}</artifactId>
      <version>{version}</version>
      <scope>{scope}</scope>
    </dependency>
"""


def render(artifact: Artifact, version: str, more: str = "") -> str:
    dependencies = [dependency(each, "compile") for each in artifact.dependencies]
    dependencies += [dependency(each, "provided") for each in artifact.provided]
    return f"""\
<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>{GROUP}</groupId>
  <artifactId>{artifact.name}</artifactId>
  <version>{version}</version>
  <packaging>{artifact.packaging}</packaging>
  <description>{artifact.description}</description>
  <dependencies>
{"".join(dependencies)}\
  </dependencies>
{more}\
</project>
"""


def aggregate(files: Sequence[str]) -> str:
    """A project that only lists others, so that one run of Maven serves them all."""
    modules = "".join(f"<module>{file}</module>" for file in files)
    return render(Artifact("all", "", packaging="pom"), "1", f"  <modules>{modules}</modules>\n")
