"""The GPU benchmark's ratios, and its page."""

from pathlib import Path

from benchmarks.gpu import page
from benchmarks.gpu.cases import HEADLINE, Case
from benchmarks.gpu.contest import Entry
from benchmarks.gpu.report import Results, render


def results(error=0.0):
    """The CUDA graph takes 1, 2, 4 and 32 ms."""
    entries = []
    for model, graph in zip(HEADLINE, (1, 2, 4, 32), strict=True):
        case = Case(model, Path(model))
        entries += [
            Entry("vulkan fp16", case, [1.0, 2.0, 9.0], error if model == "vit-base" else 0.0),
            Entry("cuda graph fp16", case, [graph]),
            Entry("ncnn fp16", case, [10.0]),
            Entry("webgpu fp32", case, [6.0]),
        ]
    return Results("A GPU", entries, {"empty cache": 1.5})


def test_speeds_are_over_the_fastest_peer():
    text = render(results())
    assert "| vulkan fp16 / CUDA graph | 0.50 | 1.00 | 2.00 | 16.00 | 2.00 |" in text
    assert "| vulkan fp16 / portable peers | 3.00 | 3.00 | 3.00 | 3.00 | 3.00 |" in text


def test_a_wrong_answer_has_no_speed_and_no_mean():
    text = render(results(error=0.5))
    assert "| vulkan fp16 / CUDA graph | 0.50 | 1.00 |  | 16.00 |  |" in text
    assert "2.00 (wrong)" in text


def test_the_page_is_filled_from_json(tmp_path):
    path = tmp_path / "page.md"
    path.write_text("Before\n<!-- results -->\nstale\n<!-- end of results -->\nAfter\n")
    page.fill(path, Results.from_json(results().to_json()))
    text = path.read_text()
    assert "stale" not in text
    assert "First result of resnet50, empty cache: 1.50 s." in text
    assert "16.00x CUDA graph" in path.with_suffix(".svg").read_text()
