"""The options that several subcommands share."""

import argparse
from typing import Any

import ferrule
from ferrule._options import devices_to_fill
from ferrule._sizes import parse_size


def positive(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"expected a positive whole number, got {text!r}")
    return int(text)


def size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name, value


def device_rule(text: str) -> tuple[str, str] | str:
    return text if text == "auto" else assignment(text)


def shape(text: str) -> tuple[str, tuple[int, ...]]:
    name, value = assignment(text)
    sizes = value.strip("[]()").replace("x", ",").replace(",", " ").split()
    if not all(each.isdecimal() and int(each) < 2**63 for each in sizes):
        raise argparse.ArgumentTypeError(f"expected as in x=1,3,224,224 or batch=8, got {text!r}")
    return name, tuple(map(int, sizes))


def add_engine_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--device", default="cpu", help='as `ferrule devices` lists them, or "auto" (default: cpu)')
    add("--no-fallback", action="store_true", help="refuse to move a node to the CPU")
    add("--precision", default="fp32", choices=["fp32", "fp16", "bf16", "fast", "upcast"])
    add("--cache-dir", metavar="FOLDER", help="where GPUs keep compiled pipelines")
    add("--threads", type=positive, metavar="N", help="default: the CPUs that the process may use")
    add("--memory-limit", type=size, metavar="SIZE", help="for each device, as in 512MiB")
    add_plugin_argument(parser)


def add_session_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="a file, or hf://owner/repository/file.onnx")
    add(
        "--shape",
        type=shape,
        action="append",
        default=[],
        metavar="NAME=SIZES",
        help="an input's shape (x=1,3,224,224) or a named dimension (batch=8); otherwise 1",
    )
    add_engine_arguments(parser)
    add(
        "--device-map",
        type=device_rule,
        action="append",
        default=[],
        metavar="PATTERN=DEVICE",
        help="place the nodes that match, as in op:Softmax=cpu; or auto, to fill by memory",
    )
    add(
        "--precision-map",
        type=assignment,
        action="append",
        default=[],
        metavar="PATTERN=PRECISION",
        help="the precision of the nodes that match, as in op:Softmax=fp32",
    )
    add("--cpu-kernels", default="auto", choices=["auto", "onednn", "builtin"])
    add("--no-optimize", action="store_true", help="run the graph without rewrites")


def add_plugin_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="LIBRARY",
        help="load custom operators from a shared library",
    )


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        type=assignment,
        nargs="*",
        default=[],
        metavar="NAME=FILE",
        help="an input from a .npy file; the others are seeded",
    )
    parser.add_argument("--seed", type=int, default=0, help="of the seeded inputs (default: 0)")


def load_model(arguments: argparse.Namespace) -> ferrule.Model:
    """Loads the model under the memory limit, which its sessions then share."""
    allocator = ferrule.Allocator(limit=arguments.memory_limit)
    return ferrule.Model(arguments.model, allocator=allocator)


def load_plugins(paths: list[str]) -> ferrule.OpRegistry:
    ops = ferrule.OpRegistry()
    for path in paths:
        ops.load_plugin(path)
    return ops


def device_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The host's limit comes with the model, so each GPU needs an allocator for its own."""
    device, rules = ferrule.Device(arguments.device), arguments.device_map
    if "auto" in rules and len(rules) > 1:
        raise ferrule.ArgumentError("--device-map auto cannot be combined with rules")
    if "auto" in rules:
        used = devices_to_fill(device, [])
    else:
        used = list(dict.fromkeys([device, *(ferrule.Device(name) for _, name in rules)]))
    gpus = [each for each in used if each.name != "cpu"]
    return {
        "device": device,
        "device_map": "auto" if "auto" in rules else dict(rules),
        "allocators": [ferrule.Allocator(gpu, arguments.memory_limit) for gpu in gpus],
    }


def session_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return device_options(arguments) | {
        "fallback": not arguments.no_fallback,
        "precision": arguments.precision,
        "precision_map": dict(arguments.precision_map),
        "cache_dir": arguments.cache_dir,
        "cpu_kernels": arguments.cpu_kernels,
        "threads": arguments.threads,
        "ops": load_plugins(arguments.plugin),
        "optimize": not arguments.no_optimize,
    }


def open_session(arguments: argparse.Namespace) -> ferrule.Session:
    return ferrule.Session(load_model(arguments), **session_options(arguments))
