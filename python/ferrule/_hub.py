"""Files on the Hugging Face Hub, named hf://owner/repository[@revision]/path."""

import posixpath
from dataclasses import dataclass, replace

from ferrule._errors import ModelError

SCHEME = "hf://"


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str | None
    path: str

    @classmethod
    def parse(cls, address: str) -> "HubFile":
        from urllib.parse import unquote

        parts = address.removeprefix(SCHEME).split("/", 2)
        if len(parts) != 3 or not all(parts):
            raise ModelError(f'"{address}": expected hf://owner/repository/path/to/model.onnx')
        owner, repository, path = parts
        name, _, revision = repository.partition("@")
        return cls(f"{owner}/{name}", unquote(revision) or None, path)

    def beside(self, location: str) -> "HubFile":
        """The file that a model at this address means by the relative `location`."""
        path = posixpath.join(posixpath.dirname(self.path), location)
        return replace(self, path=posixpath.normpath(path))

    def download(self) -> str:
        """Returns its place in the cache, and fetches it with a progress bar if need be."""
        from huggingface_hub import hf_hub_download

        try:
            return hf_hub_download(self.repository, self.path, revision=self.revision)
        except Exception as error:
            # The hub raises OSErrors, ValueErrors and the errors of whichever HTTP client it uses.
            reason = " ".join(str(error).split())
            raise ModelError(f"cannot download {self}: {reason}") from error

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return f"{SCHEME}{self.repository}{revision}/{self.path}"
