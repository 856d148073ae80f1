"""Links models into a folder as NAME.onnx: python -m benchmarks.models.link FOLDER NAME..."""

import sys
from pathlib import Path

from benchmarks.models.catalogue import MODELS
from benchmarks.models.sources import ModelUnavailableError


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(exist_ok=True)
    for name in names:
        try:
            (folder / f"{name}.onnx").symlink_to(MODELS[name].path())
        except ModelUnavailableError as error:
            print(f"Leaving out {name}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
