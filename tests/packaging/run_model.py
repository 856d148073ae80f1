"""Runs MODEL on X.npy into Y.npy, and prints what ran it as JSON. It needs only the package."""

import json
import sys
from pathlib import Path

import numpy as np

import ferrule

model, input_file, output_file = sys.argv[1:]
feeds = {"x": np.load(input_file)}
features = ferrule.Device("cpu").features
session = ferrule.Session(model, cpu_kernels="onednn" if "onednn" in features else "auto")
result = session.run(feeds)["y"]
np.save(output_file, result)
builtin = ferrule.Session(model, cpu_kernels="builtin")
np.testing.assert_allclose(builtin.run(feeds)["y"], result, atol=1e-3)
mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
facts = {
    "package": str(Path(ferrule.__file__).parent),
    "features": features,
    "kernels": [place.kernel for place in session.placement()],
    "onednn": [path for path in mapped if "dnnl" in Path(path).name],
}
print(json.dumps(facts))
