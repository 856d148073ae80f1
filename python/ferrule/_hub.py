"""Files and folders on the Hugging Face Hub, named hf://owner/repository[@revision]/path."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ferrule._errors import ModelError

SCHEME = "hf://"


@dataclass(frozen=True)
class _Address:
    repository: str
    revision: str | None
    path: str

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return f"{SCHEME}{self.repository}{revision}/{self.path}"


def _split(owner: str, repository: str, path: str = "") -> tuple[str, str | None, str]:
    from urllib.parse import unquote

    name, _, revision = repository.partition("@")
    return f"{owner}/{name}", unquote(revision) or None, path


@contextmanager
def _downloading(address: _Address) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The hub raises OSErrors, ValueErrors and the errors of whichever HTTP client it uses.
        reason = " ".join(str(error).split())
        raise ModelError(f"cannot download {address}: {reason}") from error


class HubFile(_Address):
    @classmethod
    def parse(cls, address: str) -> "HubFile":
        parts = address.removeprefix(SCHEME).split("/", 2)
        if len(parts) != 3 or not all(parts):
            raise ModelError(f'"{address}": expected hf://owner/repository/path/to/model.onnx')
        return cls(*_split(*parts))

    def beside(self, location: str) -> "HubFile":
        """The file that a model at this address means by the relative `location`."""
        path = posixpath.join(posixpath.dirname(self.path), location)
        return replace(self, path=posixpath.normpath(path))

    def download(self) -> str:
        """Returns its place in the cache, and fetches it with a progress bar if need be."""
        from huggingface_hub import hf_hub_download

        with _downloading(self):
            return hf_hub_download(self.repository, self.path, revision=self.revision)


class HubFolder(_Address):
    @classmethod
    def parse(cls, address: str) -> "HubFolder":
        parts = address.removeprefix(SCHEME).rstrip("/").split("/", 2)
        if len(parts) < 2 or not all(parts):
            raise ModelError(f'"{address}": expected hf://owner/repository')
        return cls(*_split(*parts))

    def download(self, wanted: Iterable[str], unwanted: Iterable[str]) -> str:
        """Fetches the files that match the globs, and returns the folder's place in the cache."""
        from huggingface_hub import snapshot_download

        with _downloading(self):
            root = snapshot_download(
                self.repository,
                revision=self.revision,
                allow_patterns=[posixpath.join(self.path, pattern) for pattern in wanted],
                ignore_patterns=list(unwanted),
            )
        return os.path.join(root, self.path)
