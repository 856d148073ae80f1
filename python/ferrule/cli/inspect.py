"""Describe a model, its kernels and the memory that it needs, or what stops it from running."""

import argparse
from collections import Counter
from dataclasses import asdict

import ferrule
from ferrule._dtypes import dtype_name
from ferrule._sizes import format_size
from ferrule.cli import arguments as shared
from ferrule.cli.inputs import Dimensions, settle_shapes
from ferrule.cli.text import Result, section, shape_text, table

LONGEST_PROPERTY = 80
PROBLEMS_IN_A_MESSAGE = 11


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_session_arguments(parser)
    parser.add_argument("--nodes", action="store_true", help="list every node, and why it is there")


def execute(arguments: argparse.Namespace) -> Result:
    model = shared.load_model(arguments)
    shapes = settle_shapes(model.inputs, arguments.shape)
    result = describe_model(model) | {"list_nodes": arguments.nodes}
    try:
        session = ferrule.Session(model, **shared.session_options(arguments))
    except (ferrule.UnsupportedError, ferrule.ModelError) as error:
        problems = [asdict(problem) for problem in error.problems]
        return result | {"runnable": False, "error": str(error), "problems": problems}
    return result | {
        "runnable": True,
        "problems": [],
        "outputs": [describe_port(port) for port in session.outputs],
        **describe_estimate(session, shapes, are_chosen=bool(arguments.shape)),
        "placement": [asdict(node) for node in session.placement()],
    }


def describe_port(port: ferrule.Port) -> Result:
    dtype = dtype_name(port.dtype)
    return {"name": port.name, "type": port.type, "dtype": dtype, "shape": port.shape}


def describe_model(model: ferrule.Model) -> Result:
    return {
        "name": model.name,
        "producer": f"{model.producer} {model.producer_version}".strip(),
        "ir_version": model.ir_version,
        "opsets": model.opsets,
        "metadata": model.metadata,
        "weight_bytes": model.weight_bytes,
        "inputs": [describe_port(port) for port in model.inputs],
        "overridable_inputs": [describe_port(port) for port in model.overridable_inputs],
        "outputs": [describe_port(port) for port in model.outputs],
    }


def describe_estimate(
    session: ferrule.Session, shapes: dict[str, Dimensions], are_chosen: bool
) -> Result:
    try:
        return {"shapes": shapes, "estimate": asdict(session.estimate(shapes))}
    except (ferrule.InputError, ferrule.ModelError, ferrule.UnsupportedError) as error:
        if are_chosen:
            raise
        # The sizes were only a guess, and many models cannot take sizes of 1.
        return {"shapes": shapes, "estimate": None, "estimate_error": str(error)}


def show_header(result: Result) -> list[str]:
    opsets = (f"{domain or 'ai.onnx'} {version}" for domain, version in result["opsets"].items())
    rows = [
        ("producer", result["producer"] or "unknown"),
        ("opsets", ", ".join(opsets)),
        ("weights", format_size(result["weight_bytes"])),
    ]
    if count := len(result["overridable_inputs"]):
        rows.append(("overridable", f"{count} initializers are inputs too"))
    for key, value in result["metadata"].items():
        line = " ".join(value.split())
        rows.append((key, line[:LONGEST_PROPERTY] + "..." * (len(line) > LONGEST_PROPERTY)))
    return [f'Model "{result["name"]}", IR version {result["ir_version"]}', *table(rows)]


def show_placement(result: Result) -> list[str]:
    nodes = result["placement"]
    if result["list_nodes"]:
        rows = [[n["node"], n["op"], n["device"], n["kernel"], n["reason"]] for n in nodes]
        return section("Nodes", table(rows))
    counts = Counter((n["op"], n["device"], n["kernel"], n["reason"]) for n in nodes)
    groups = [(count, *group) for group, count in counts.most_common()]
    return section(f"Nodes after rewrites: {len(nodes)}", table(groups, ">"))


def show_estimate(result: Result) -> list[str]:
    estimate = result["estimate"]
    if estimate is None:
        return section("Memory: give --shape for an estimate", [f"  {result['estimate_error']}"])
    parts = ("weights", "activations", "scratch", "graph", "total")
    rows = [(part, format_size(estimate[part]), "") for part in parts]
    if estimate["mapped"]:
        rows.append(("mapped", format_size(estimate["mapped"]), "from the file; outside any limit"))
    lines = table(rows, "<>")
    if not estimate["complete"]:
        lines.append("  Some shapes depend on the data, and are not counted.")
    shapes = ", ".join(f"{name}={shape_text(shape)}" for name, shape in result["shapes"].items())
    return section(f"Memory for {shapes or 'one run'}", lines)


def show_problems(result: Result) -> list[str]:
    lines = section("It cannot run", [f"  {line}" for line in result["error"].splitlines()])
    if len(result["problems"]) <= PROBLEMS_IN_A_MESSAGE:
        return lines
    rows = [
        (each["count"], each["op"], each["domain"] or "ai.onnx", each["opset"], each["message"])
        for each in result["problems"]
    ]
    return lines + section("All problems: nodes, operator, domain, opset", table(rows, ">"))


def show(result: Result) -> list[str]:
    lines = show_header(result)
    for key in ("inputs", "outputs"):
        lines += section(key.title(), table((port["name"], port["type"]) for port in result[key]))
    if not result["runnable"]:
        return lines + show_problems(result)
    return lines + show_placement(result) + show_estimate(result)
