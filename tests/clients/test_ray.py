"""The Ray Data example, on a local Ray."""

import os
import signal

import numpy as np
import pytest

from tests.support import REPOSITORY

pytestmark = pytest.mark.slow

TEXTS = [f"Parcel {number} left the depot{' again' * (number % 5)}." for number in range(1000)]
MEMORY = 512 << 20


@pytest.fixture
def local_ray(monkeypatch):
    import ray

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("PYTHONPATH", f"{REPOSITORY}{os.pathsep}{os.environ.get('PYTHONPATH', '')}")
    ray.init(
        "local",
        num_cpus=3,
        num_gpus=0,
        object_store_memory=200 << 20,
        include_dashboard=False,
        _node_ip_address="127.0.0.1",
    )
    yield
    ray.shutdown()


def expected_embedding(text):
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    from examples.embed_with_ray import REPOSITORY as MODEL

    encoding = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile().encode(text)
    ids = np.array([encoding.ids[: sum(encoding.attention_mask)]], np.int64)
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    mean = session.run(None, feeds)[0][0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def test_no_row_is_lost_when_an_actor_is_killed(local_ray, tmp_path):
    import ray

    from examples.embed_with_ray import SESSION_SHARE_OF_MEMORY, Embedder, embed_file

    grave, fatal_text = tmp_path / "killed", TEXTS[600]

    class Mortal(Embedder):
        def __call__(self, batch):
            if fatal_text in batch["text"] and not grave.exists():
                grave.write_text(f"{self.session.threads} {self.session.memory()['cpu'].limit}")
                os.kill(os.getpid(), signal.SIGKILL)
            return super().__call__(batch)

    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    embed_file(str(tmp_path / "texts.txt"), str(tmp_path / "out"), 2, 1, MEMORY, Mortal)

    assert grave.read_text() == f"1 {int(MEMORY * SESSION_SHARE_OF_MEMORY)}"
    rows = ray.data.read_parquet(str(tmp_path / "out")).take_all()
    assert sorted(row["text"] for row in rows) == sorted(TEXTS)
    embedding = next(row["embedding"] for row in rows if row["text"] == fatal_text)
    np.testing.assert_allclose(embedding, expected_embedding(fatal_text), atol=1e-5)
