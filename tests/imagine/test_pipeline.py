import json
import shutil

import numpy as np
import pytest

import ferrule
from ferrule.imagine import Pipeline
from tests.imagine import cases, toy
from tests.imagine.toy import difference, expected_picture

LARGE = {"size": (256, 192), "steps": 2}
LARGE_SIDES = (24, 32)


@pytest.mark.parametrize("device", ["cpu", "vulkan"], indirect=True)
def test_a_prompt_gives_the_reference_picture(folder, device):
    pipeline = Pipeline(folder, device, fallback=False)
    assert (pipeline.size, pipeline.steps, pipeline.guidance) == ((32, 32), 50, 7.5)
    assert difference(pipeline.generate("a cat", steps=2), expected_picture()).max() <= 1


def test_each_argument_changes_the_picture_as_it_should(folder):
    pipeline, calls = Pipeline(folder), []
    swapped = {"prompts": (toy.NOTHING, toy.A_CAT)}
    for arguments, expected in [
        ({"prompt": "A Cat", "seed": 7}, {"seed": 7}),
        ({"prompt": "a cat", "guidance": 20}, {"guidance": 20}),
        ({"prompt": "a cat", "guidance": 0}, {"guidance": 1}),
        ({"prompt": "", "negative": "a cat"}, swapped),
    ]:
        picture = pipeline.generate(steps=2, **arguments)
        assert difference(picture, expected_picture(**expected)).max() <= 1
        assert difference(picture, expected_picture()).max() > 3
    picture = pipeline.generate(
        "a cat", steps=2, size=(48, 16), progress=lambda *c: calls.append(c)
    )
    assert difference(picture, expected_picture((2, 6))).max() <= 1
    assert calls == [
        *(("denoising", n, 2) for n in range(3)),
        ("decoding", 0, 1),
        ("decoding", 1, 1),
    ]


@pytest.mark.parametrize(
    "parts",
    [
        {"text_encoder": toy.text_encoder(np.int32), "unet": toy.unet(timestep=(np.int64, [1]))},
        {"unet": toy.unet(timestep=(np.float32, ["batch"]))},
        {"unet": toy.unet(1, (4, 4)), "vae_decoder": toy.decoder(sides=(4, 4))},
        {"text_encoder": toy.text_encoder(batch=2), "unet": toy.unet(2)},
    ],
)
def test_inputs_are_fed_as_the_exporter_declared_them(folder, parts):
    for name, model in parts.items():
        toy.put(folder / name / "model.onnx", model)
    pipeline = Pipeline(folder)
    for guidance in (1, 7.5):
        picture = pipeline.generate("a cat", steps=2, guidance=guidance)
        assert difference(picture, expected_picture(guidance=guidance)).max() <= 1


def test_a_distilled_model_wants_few_steps_and_no_guidance(folder):
    for config, defaults in [(cases.TRAILING, (4, 0)), (cases.ZERO_SNR, (50, 7.5))]:
        toy.put(folder / "scheduler/scheduler_config.json", toy.SCHEDULER | config)
        pipeline = Pipeline(folder)
        assert (pipeline.steps, pipeline.guidance) == defaults


def test_a_long_prompt_is_cut_and_said_to_be(folder, caplog):
    picture = Pipeline(folder).generate("a cat " * 40 + "moon", steps=2)
    assert "only 75 of a prompt's 81 tokens" in caplog.text
    assert difference(picture, expected_picture()).max() <= 1


def test_a_limit_is_met_with_tiles_and_one_model_at_a_time(folder, device, caplog):
    limit = 5 * 2**20
    pipeline, held = Pipeline(folder, device, memory_limit=limit), []

    def note_models(stage, done, total):
        held.append(tuple(part.name for part in pipeline._parts() if part._session))

    picture = pipeline.generate("a cat", **LARGE, progress=note_models)
    assert " tiles of " in caplog.text
    assert difference(picture, expected_picture(LARGE_SIDES)).max() <= 1
    assert set(held) == {(), ("unet",), ("vae_decoder",)}
    for stats in pipeline.memory().values():
        assert stats.peak <= limit
        assert stats.in_use + stats.cached == 0


def test_too_low_a_limit_names_one_that_suffices_before_the_first_step(folder, device):
    with pytest.raises(ferrule.OutOfMemoryError, match=r"needs a memory limit of \d+MiB") as caught:
        Pipeline(folder, device, memory_limit=1).generate("a cat", **LARGE, progress=pytest.fail)
    needed = caught.value.needed
    with pytest.raises(ferrule.OutOfMemoryError):
        Pipeline(folder, device, memory_limit=needed - 1).generate("a cat", **LARGE)
    picture = Pipeline(folder, device, memory_limit=needed).generate("a cat", **LARGE)
    assert difference(picture, expected_picture(LARGE_SIDES)).mean() < 0.1


def test_memory_that_is_gone_by_the_end_costs_no_steps(folder, caplog):
    pipeline = Pipeline(folder)

    def take_memory(stage, done, total):
        pipeline._setting.allocators[0].limit = "2MiB"

    picture = pipeline.generate("a cat", **LARGE, progress=take_memory)
    assert " tiles of " in caplog.text
    assert difference(picture, expected_picture(LARGE_SIDES)).max() <= 1


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_decoder_that_overflows_in_fp16_runs_in_fp32(folder, device, dtype):
    tame = Pipeline(folder, device, precision="fp16").generate("a cat", steps=2)
    toy.put(folder / "vae_decoder/model.onnx", toy.decoder(dtype, gain=1024))
    picture = Pipeline(folder, device, precision="fp16").generate("a cat", steps=2)
    assert difference(picture, tame).max() <= 1
    assert difference(picture, expected_picture()).mean() < 2


def test_an_exception_from_progress_leaves_the_pipeline_usable(folder):
    pipeline = Pipeline(folder, memory_limit="8MiB")
    with pytest.raises(ZeroDivisionError):
        pipeline.generate("a cat", progress=lambda stage, done, total: 1 / (done - 1))
    assert pipeline.memory()["cpu"].in_use == 0
    assert difference(pipeline.generate("a cat", steps=2), expected_picture()).max() <= 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt": None}, "needs a prompt"),
        ({"prompt": "caf\udce9"}, "not valid text"),
        ({"steps": 0}, "from 1 to 1000, got 0"),
        ({"steps": 1001}, "from 1 to 1000, got 1001"),
        ({"guidance": float("nan")}, "finite"),
        ({"seed": -1}, "seed"),
        ({"size": 30}, "multiple of 8, got 30x30"),
        ({"size": (40, 32)}, "multiples of 16"),
    ],
)
def test_a_bad_argument_is_refused_before_the_first_step(folder, arguments, message):
    with pytest.raises(ferrule.ArgumentError, match=message):
        Pipeline(folder).generate(**{"prompt": "a cat"} | arguments, progress=pytest.fail)


def scheduler_with(**values):
    return "scheduler/scheduler_config.json", json.dumps(toy.SCHEDULER | values)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("model_index.json", None, "model_index.json.*\n.*\n.*optimum-cli export onnx"),
        ("model_index.json", "{", "not valid JSON"),
        ("unet/model.onnx", None, "no unet/model.onnx.*\n.*\n.*optimum-cli export onnx"),
        ("vae_decoder/model.onnx", "cut short", "vae_decoder: "),
        ("vae_decoder/config.json", '{"scaling_factor": "1"}', "scaling_factor.*a number"),
        ("vae_decoder/config.json", '{"latents_mean": [1, 2]}', "latents_mean.*4 channels"),
        ("tokenizer", None, "no tokenizer.json"),
        ("tokenizer/vocab.json", "[]", "JSON object"),
        ("tokenizer/merges.txt", "no such\n", "not hold a valid tokenizer"),
        ("tokenizer/merges.txt", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("scheduler", None, "cannot read .*scheduler_config.json"),
        (*scheduler_with(_class_name="LCMScheduler"), "no LCMScheduler; choose .* euler"),
        (*scheduler_with(prediction_type="flow"), '"flow", and Ferrule supports "epsilon"'),
        (*scheduler_with(beta_start=-1), "between 0 and 1"),
    ],
)
def test_a_bad_folder_is_refused_before_the_first_step(folder, name, text, message):
    path = folder / name
    if text is not None:
        path.write_text(text)
    elif path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
    with pytest.raises(ferrule.Error, match=message):
        Pipeline(folder).generate("a cat", progress=pytest.fail)


def test_values_that_are_not_finite_are_an_error_and_no_black_picture(folder):
    with pytest.raises(ferrule.ModelError, match="step 1 gave values that are not finite"):
        Pipeline(folder).generate("a cat", guidance=1e300)
