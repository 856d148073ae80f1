"""List the devices that models can run on."""

import argparse

from ferrule._device import survey
from ferrule._sizes import format_size
from ferrule.cli.text import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none of its own."""


def execute(arguments: argparse.Namespace) -> Result:
    fields = ("name", "description", "memory", "features", "software")
    found, absent = survey()
    return {
        "devices": [{key: getattr(each, key) for key in fields} for each in found],
        "absent": absent,
    }


def show(result: Result) -> list[str]:
    lines = []
    for device in result["devices"]:
        lines.append(f"{device['name']}: {device['description']}, {format_size(device['memory'])}")
        if device["software"]:
            lines.append("  emulated by the CPU, so only used when it is named")
        if device["features"]:
            lines.append(f"  {' '.join(device['features'])}")
    return lines + [f"{kind}: none; {reason}" for kind, reason in result["absent"].items()]
