"""Runs MODEL on X.npy into Y.npy, and prints what ran it as JSON. It needs only the package."""

import json
import sys
from pathlib import Path

import numpy as np

import ferrule

model, input_file, output_file = sys.argv[1:]
kernels = "onednn" if "onednn" in ferrule.devices()[0].features else "auto"
session = ferrule.Session(model, cpu_kernels=kernels)
np.save(output_file, session.run({"x": np.load(input_file)})["y"])
mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
facts = {
    "package": str(Path(ferrule.__file__).parent),
    "kernels": [place.kernel for place in session.placement()],
    "onednn": [path for path in mapped if "dnnl" in Path(path).name],
}
print(json.dumps(facts))
