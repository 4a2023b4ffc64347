"""The flight log: an MCAP file of JSON messages. docs/flight-log.md lists its topics."""

import base64
import json
import math
import os
import queue
import struct
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader
from mcap.writer import Writer
from zstandard import ZstdError

from clearnav.errors import InputError
from clearnav.files import check_writable

FORMAT, METADATA = 1, "clearnav"
SYNC = 0.4
"""The file is brought up to date on the disk this often, s."""
BACKLOG = 200
"""Control steps that may wait for a slow disk. Later ones are dropped."""
LARGEST_RECORD = 2**28
FOXGLOVE = {"depth": "foxglove.RawImage", "event": "foxglove.Log", "pose": "foxglove.PoseInFrame"}
"""Topics in the schemas that Foxglove's panels know."""
INFO, WARNING, ERROR = 2, 3, 4
Columns = dict[str, np.ndarray]


def _plain(value: Any) -> Any:
    """As JSON can hold it, with null for what is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _schema(value: Any, name: str = "") -> dict[str, Any]:
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: _schema(each, key) for key, each in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "items": {"type": "number"}}
    if name == "data":
        return {"type": "string", "contentEncoding": "base64"}
    return {"type": {str: "string", bool: "boolean", int: "integer"}.get(type(value), "number")}


class LogWriter:
    """Writes on a thread of its own, so that a slow or full disk never holds up the control loop."""

    def __init__(self, path: Path, settings: dict[str, Any], waits: bool = False) -> None:
        """If it `waits`, as a simulation can, nothing is dropped for a slow disk."""
        check_writable(path)
        try:
            self._file = path.open("xb")
        except FileExistsError as error:
            raise InputError(f"{path} exists, and a flight log is never overwritten: give another name") from error
        self.failure: str | None = None
        self._waits, self._epoch = waits, time.time_ns()
        self._rows: list[tuple[str, dict[str, Any]]] = []
        self._queue: queue.Queue[list | None] = queue.Queue(BACKLOG)
        self._channels: dict[str, int] = {}
        self._writer = Writer(self._file)
        self._writer.start(library="clearnav")
        self._writer.add_metadata(METADATA, {"settings": json.dumps({"format": FORMAT} | settings)})
        self._sync()
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)  # or a power cut could take the file's name with it
        os.close(folder)
        self._thread = threading.Thread(target=self._work, name="log", daemon=True)
        self._thread.start()

    def add(self, topic: str, row: dict[str, Any]) -> None:
        """The row has its `time`. Its arrays must not change afterwards."""
        self._rows.append((topic, row))

    def commit(self) -> None:
        """Hand over what was added. Just after a setpoint has left is when the writer's work is least in the way."""
        rows, self._rows = self._rows, []
        try:
            self._queue.put(rows, self._waits)
        except queue.Full:
            self.failure = self.failure or "the disk is too slow, and the log has a gap"

    def close(self) -> None:
        self.commit()
        with suppress(queue.Full):
            self._queue.put(None, timeout=5)
        self._thread.join(None if self._waits else 5)

    def _sync(self) -> None:
        self._writer.flush()
        os.fsync(self._file.fileno())
        self._synced = time.monotonic()

    def _work(self) -> None:
        rows: list | None = []
        try:
            with self._file:
                while (rows := self._queue.get()) is not None:
                    for topic, row in rows:
                        self._write(topic, row)
                    if time.monotonic() - self._synced > SYNC:
                        self._sync()
                self._writer.finish()
                self._file.flush()
                os.fsync(self._file.fileno())
        except Exception as error:
            self.failure = f"the log has stopped: {error}"
        while rows is not None:
            rows = self._queue.get()

    def _write(self, topic: str, row: dict[str, Any]) -> None:
        stamp = self._epoch + round(row["time"] * 1e9)
        if (image := row.pop("image", None)) is not None:
            row |= {"frame_id": "camera", "height": len(image), "width": image.shape[1], "encoding": "16UC1"}
            row |= {"step": 2 * image.shape[1], "data": base64.b64encode(image.astype("<u2").tobytes()).decode()}
        if topic in FOXGLOVE:
            row["timestamp"] = {"sec": stamp // 10**9, "nsec": stamp % 10**9}
        row = {key: _plain(value) for key, value in row.items()}
        if topic not in self._channels:
            name, schema = FOXGLOVE.get(topic, f"clearnav.{topic.title()}"), json.dumps(_schema(row)).encode()
            known = self._writer.register_schema(name, "jsonschema", schema)
            self._channels[topic] = self._writer.register_channel(f"/{topic}", "json", known)
        self._writer.add_message(self._channels[topic], stamp, json.dumps(row).encode(), stamp)


def _records(path: Path) -> Iterator[Any]:
    """Up to the file's end, or to where a power cut left it."""
    with path.open("rb") as file, suppress(McapError, struct.error, ZstdError, ValueError):
        yield from StreamReader(file, validate_crcs=True, record_size_limit=LARGEST_RECORD).records


def read_rows(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each topic's name and row in the order of writing, after one of `settings`. A whole log has an `end`."""
    found, topics = _records(path), {}
    first = next((each for each in found if not isinstance(each, records.Header)), None)
    if not isinstance(first, records.Metadata) or first.name != METADATA:
        raise InputError(f"{path} is not a ClearNav flight log")
    try:
        settings = json.loads(first.metadata["settings"])
        if settings["format"] != FORMAT:
            raise InputError(f"{path} is a flight log of format {settings['format']}, and this release reads {FORMAT}")
    except (KeyError, TypeError, json.JSONDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is damaged at its start") from error
    yield "settings", settings
    for record in found:
        if isinstance(record, records.Channel):
            topics[record.id] = record.topic[1:]
        elif isinstance(record, records.Message):
            yield topics[record.channel_id], json.loads(record.data)
        elif isinstance(record, records.Footer):
            yield "end", {}


def image_of(row: dict[str, Any]) -> np.ndarray:
    """Of a row of `depth`, in millimetres."""
    return np.frombuffer(base64.b64decode(row["data"]), "<u2").reshape(row["height"], row["width"])


@dataclass(frozen=True)
class FlightLog:
    """Each topic as NumPy columns, and empty if it has no rows."""

    settings: dict[str, Any]
    position: Columns
    attitude: Columns
    thrust: Columns
    step: Columns
    event: Columns
    depth: Columns
    """`time` and `image`, in millimetres."""


def _column(values: list[Any]) -> np.ndarray:
    column = np.array(values)
    return column.astype(float) if column.dtype == object else column  # null is NaN


def read_log(path: Path, depth: bool = False) -> FlightLog:
    """The whole log, and with `depth` its images too."""
    rows = read_rows(Path(path))
    settings = next(rows)[1] | {"whole": False}
    topics: dict[str, dict[str, list]] = {name: defaultdict(list) for name in list(FlightLog.__annotations__)[1:]}
    for topic, row in rows:
        if topic == "autopilot":
            settings |= {"autopilot": row["name"], "parameters": row["parameters"]}
        elif topic == "end":
            settings["whole"] = True
        elif topic in topics and (depth or topic != "depth"):
            row.pop("timestamp", None)
            for key, value in ({"time": row["time"], "image": image_of(row)} if topic == "depth" else row).items():
                topics[topic][key].append(value)
    columns = {name: {key: _column(values) for key, values in topic.items()} for name, topic in topics.items()}
    return FlightLog(settings, **columns)
