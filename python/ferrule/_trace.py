"""Writes a profile in the trace format of chrome://tracing and Perfetto."""

from collections.abc import Iterable
from typing import Any

from ferrule._options import Path
from ferrule._run import NodeProfile


def _event(node: NodeProfile, track: int) -> dict[str, Any]:
    details = {"node": node.node, "device": node.device, "kernel": node.kernel, "calls": node.calls}
    for unit, amount in (("GFLOP/s", node.operations), ("GB/s", node.bytes)):
        if amount and node.seconds:
            details[unit] = round(amount / node.seconds / 1e9, 2)
    times = {"ts": node.start * 1e6, "dur": node.seconds * 1e6}
    return {"name": node.op, "ph": "X", "pid": 0, "tid": track, **times, "args": details}


def write_trace(profile: Iterable[NodeProfile], path: Path) -> None:
    """Saves what `profile()` returned as a Chrome trace.

    A node that ran several times is one event, as long as all its calls. Events that would overlap
    go to further tracks.
    """
    import json

    events = []
    track_ends: list[float] = []
    for node in sorted(profile, key=lambda node: node.start):
        free = (track for track, end in enumerate(track_ends) if end <= node.start)
        track = next(free, len(track_ends))
        track_ends[track : track + 1] = [node.start + node.seconds]
        events.append(_event(node, track))
    with open(path, "w", encoding="utf-8") as file:
        json.dump({"traceEvents": events, "displayTimeUnit": "ms"}, file)
