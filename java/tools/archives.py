"""Writes zip archives, and publishes them as Maven artifacts."""

import io
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from java.tools import pom
from java.tools.classes import files_under
from java.tools.toolchain import version

# The content of each file, by its name in the archive.
Entries = dict[str, bytes]


def entries_of(folders: Iterable[Path], pattern: str = "*", prefix: str = "") -> Entries:
    return {
        prefix + path.relative_to(folder).as_posix(): path.read_bytes()
        for folder in folders
        for path in files_under([folder], pattern)
    }


def zipped(entries: Entries) -> bytes:
    """The same entries always give the same bytes."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name, data in entries.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return output.getvalue()


def jar_of(entries: Entries, module: str | None = None) -> bytes:
    manifest = "Manifest-Version: 1.0\n" + (f"Automatic-Module-Name: {module}\n" if module else "")
    return zipped({"META-INF/MANIFEST.MF": manifest.encode(), **entries})


def write_artifact(artifact: pom.Artifact, files: Mapping[str, bytes], dist: Path) -> list[Path]:
    """Writes the POM, and `files` by their endings, into `dist` and the repository within it."""
    repository = dist / "maven" / pom.GROUP.replace(".", "/") / artifact.name / version()
    repository.mkdir(parents=True, exist_ok=True)
    written = []
    for ending, data in {**files, ".pom": pom.render(artifact, version()).encode()}.items():
        path = dist / f"{artifact.name}-{version()}{ending}"
        partial = path.with_name(f"{path.name}.partial")
        partial.write_bytes(data)
        shutil.copyfile(partial, repository / path.name)
        written.append(partial.replace(path))
    return written
