"""Where frames come from: a RealSense, the simulator, a flight log, or a user's class."""

import pkgutil
import socket
import struct
import sys
import time
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from clearnav.camera import MAX_SIDE, Camera
from clearnav.errors import InputError
from clearnav.vehicle import Vehicle
from clearnav_sim2real.depth.frame import MILLIMETRE, DepthSource, Frame, Intrinsics
from clearnav_sim2real.link import LOOPBACK
from clearnav_sim2real.log import image_of, read_rows

DEPTH_PORT = 14601
_HEADER, _MAGIC = struct.Struct("<4sHH4d"), b"CND1"
"""Of a frame from the simulator: its format, rows, columns and intrinsics. Little-endian float32 metres follow."""


def _librealsense() -> Any:
    try:
        import pyrealsense2
    except ImportError as error:
        raise InputError(f"a RealSense needs pyrealsense2 (`pip install pyrealsense2`): {error}") from error
    return pyrealsense2


def frame_of(depth_frame: Any) -> Frame:
    """A librealsense depth frame, with the scale and intrinsics that it reports itself."""
    rs, lens = _librealsense(), depth_frame.profile.as_video_stream_profile().get_intrinsics()
    # Only the global time domain is the time of exposure on this computer's clock.
    stamped = depth_frame.get_frame_timestamp_domain() == rs.timestamp_domain.global_time
    age = time.time() - depth_frame.get_timestamp() / 1000 if stamped else 0.0
    intrinsics = Intrinsics(lens.fx, lens.fy, lens.ppx, lens.ppy)
    return Frame(np.array(depth_frame.get_data()), intrinsics, depth_frame.get_units(), age)


class RealSense:
    """A connected camera in the vehicle's depth mode, or a recording of one."""

    def __init__(self, vehicle: Vehicle, serial: str = "", recording: str = "") -> None:
        rs, camera, rate = _librealsense(), vehicle.camera, round(vehicle.frame_rate)
        self._pipeline, config, self._live = rs.pipeline(), rs.config(), not recording
        try:
            if recording:
                config.enable_device_from_file(recording, False)
                config.enable_stream(rs.stream.depth)
            else:
                config.enable_device(serial)
                config.enable_stream(rs.stream.depth, camera.width, camera.height, rs.format.z16, rate)
            self._pipeline.start(config)
        except RuntimeError as error:
            wanted = recording or f"a RealSense at {camera.width} x {camera.height} and {rate} Hz (is it on USB 3?)"
            raise InputError(f"cannot open {wanted}: {error}") from error

    def read(self) -> Frame:
        frame = frame_of(self._pipeline.wait_for_frames().get_depth_frame())
        return frame if self._live else Frame(frame.depth, frame.intrinsics, frame.scale)

    def close(self) -> None:
        self._pipeline.stop()


def packed(frame: Frame) -> bytes:
    """As `Simulated` reads it."""
    return _HEADER.pack(_MAGIC, *frame.depth.shape, *astuple(frame.intrinsics)) + frame.depth.astype("<f4").tobytes()


class Simulated:
    """The camera of `clearnav hil --external`, over TCP."""

    def __init__(self, host: str = LOOPBACK, port: int = DEPTH_PORT) -> None:
        try:
            with socket.create_connection((host, port), 5) as connection:
                connection.settimeout(None)
                self._stream = connection.makefile("rb")
        except (OSError, OverflowError) as error:
            raise InputError(f"no simulator at {host}:{port} ({error}): start `clearnav hil --external`") from error

    def _take(self, size: int) -> bytes:
        if len(data := self._stream.read(size)) < size:
            raise EOFError("the simulator has closed")
        return data

    def read(self) -> Frame:
        magic, rows, columns, *lens = _HEADER.unpack(self._take(_HEADER.size))
        if magic != _MAGIC or max(rows, columns) > MAX_SIDE:
            raise ValueError("these are not the simulator's frames")
        return Frame(np.frombuffer(self._take(4 * rows * columns), "<f4").reshape(rows, columns), Intrinsics(*lens))

    def close(self) -> None:
        self._stream.close()


class Recorded:
    """The images of a flight log, at the pace at which they were taken."""

    def __init__(self, path: Path) -> None:
        self._rows = read_rows(path)
        camera = next(self._rows)[1]["policy"]["camera"]
        self._intrinsics = Intrinsics.of(Camera(camera["width"], camera["height"], camera["hfov_deg"]))
        self._began: float | None = None

    def read(self) -> Frame:
        for topic, row in self._rows:
            if topic == "depth":
                self._began = self._began or time.monotonic() - row["time"]
                time.sleep(max(self._began + row["time"] - time.monotonic(), 0))
                return Frame(image_of(row), self._intrinsics, MILLIMETRE)
        raise EOFError("the log has ended")


def open_source(name: str, vehicle: Vehicle) -> DepthSource:
    """`realsense[:SERIAL]`, `sim[:HOST[:PORT]]`, a flight log, a RealSense recording, or `MODULE:CLASS`."""
    kind, _, rest = name.partition(":")
    if Path(name).suffix.lower() in (".mcap", ".bag", ".db3"):
        return Recorded(Path(name)) if name.lower().endswith(".mcap") else RealSense(vehicle, recording=name)
    if kind == "realsense":
        return RealSense(vehicle, rest)
    host, _, port = rest.partition(":")
    if kind == "sim" and (port.isdecimal() or not port):
        return Simulated(host or LOOPBACK, int(port or DEPTH_PORT))
    if not rest or kind == "sim":
        raise InputError(f"unknown depth source {name!r}: use realsense, sim[:HOST[:PORT]], a file or MODULE:CLASS")
    sys.path.append(str(Path.cwd()))
    try:
        source = pkgutil.resolve_name(name)()
    except Exception as error:
        raise InputError(f"cannot make the depth source {name}: {type(error).__name__}: {error}") from error
    if not callable(getattr(source, "read", None)):
        raise InputError(f"the depth source {name} has no method read()")
    return source
