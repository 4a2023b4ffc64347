"""Reading and running an exported policy. docs/policy-file.md gives its contract."""

import hashlib
import json
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from clearnav.camera import Camera
from clearnav.errors import InputError

FORMAT = 1
METADATA_KEY = "clearnav"
INPUTS = ("depth", "state", "goal", "hidden")
OUTPUTS = ("action", "hidden_out")
POLICY_FILE = "policy.onnx"
"""Its name in a run folder."""
SHIPPED = Path(__file__).parent / "policies"
MAX_BYTES = 2**30
ACCELERATORS = ("TensorrtExecutionProvider", "CUDAExecutionProvider")


def find_policy(name: str | Path = "default") -> Path:
    """The ONNX file that a file name, a run folder or a shipped policy's name stands for."""
    path, shipped = Path(name), {file.stem: file for file in SHIPPED.glob("*.onnx")}
    if (path / POLICY_FILE).is_file():
        return path / POLICY_FILE
    if path.is_file():
        return path
    if (path / "config.json").is_file():
        raise InputError(f"the run {path} has no {POLICY_FILE} yet: finish it with `clearnav train --resume {path}`")
    if str(name) in shipped:
        return shipped[str(name)]
    raise InputError(f"{name} is not an ONNX file, a run folder or a shipped policy ({', '.join(sorted(shipped))})")


def hover_inputs(camera: Camera, hidden_size: int, count: int) -> tuple[np.ndarray, ...]:
    """Inputs for `count` vehicles at rest, with a wall 5 m ahead and their goal short of it."""
    rows = ([1, 0, 0, 0, 0, 0, 0], [3, 0, 0, 2], [0] * hidden_size)
    depth = np.full((count, 1, camera.height, camera.width), 5, np.float32)
    return depth, *(np.tile(np.array(row, np.float32), (count, 1)) for row in rows)


class Policy:
    """An ONNX policy that has been checked against the contract. `act` may be called from several threads."""

    def __init__(self, name: str | Path = "default", accelerated: bool = False) -> None:
        """If `accelerated`, it runs on TensorRT or CUDA where ONNX Runtime has them."""
        self.name, self.path = str(name), find_policy(name)
        if self.path.stat().st_size > MAX_BYTES:
            raise InputError(f"{self.path} is larger than the 1 GiB that a policy may be")
        model = self.path.read_bytes()
        self.sha256 = hashlib.sha256(model).hexdigest()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        present = [each for each in ACCELERATORS if accelerated and each in onnxruntime.get_available_providers()]
        providers = [*present, "CPUExecutionProvider"]
        try:
            # Given bytes and not a path, the model cannot refer to other files.
            self._session = onnxruntime.InferenceSession(model, options, providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"{self.path} is not a whole, self-contained ONNX model: {error}") from error
        self.provider: str = self._session.get_providers()[0]
        try:
            self.metadata = self._read_metadata()
            self.control_hz: float = self.metadata["control_hz"]
            self.camera = self._read_camera()
            self.hidden_size = self._check_signature()
            self._check_trial()
        except InputError as error:
            raise InputError(f"{self.path} breaks the policy contract: {error}") from error

    def act(
        self, depth: np.ndarray, state: np.ndarray, goal: np.ndarray, hidden: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The action (N, 4) and the next hidden state, from float32 inputs shaped as the contract says."""
        action, hidden = self._session.run(OUTPUTS, dict(zip(INPUTS, (depth, state, goal, hidden), strict=True)))
        return action, hidden

    def _read_metadata(self) -> dict[str, Any]:
        try:
            metadata = json.loads(self._session.get_modelmeta().custom_metadata_map[METADATA_KEY])
        except (KeyError, ValueError) as error:
            raise InputError(f"it has no JSON under the metadata key {METADATA_KEY!r}") from error
        _require(metadata, ("format", "control_hz", "camera"), "metadata")
        if metadata["format"] != FORMAT:
            raise InputError(f"its format is {metadata['format']!r}, and this release reads format {FORMAT}")
        if not isinstance(metadata["control_hz"], int | float) or not 1 <= metadata["control_hz"] <= 1000:
            raise InputError(f"control_hz must be a number from 1 to 1000, not {metadata['control_hz']!r}")
        return metadata

    def _read_camera(self) -> Camera:
        given = self.metadata["camera"]
        _require(given, ("width", "height", "hfov_deg", "position", "pitch_up_deg"), "camera")
        known: dict[str, Any] = {field.name: given[field.name] for field in fields(Camera) if field.name in given}
        try:
            known["position"] = tuple(known["position"])
            return Camera(**known)
        except TypeError as error:
            raise InputError(f"its camera holds something other than numbers: {given}") from error

    def _check_signature(self) -> int:
        inputs = {port.name: port for port in self._session.get_inputs()}
        outputs = {port.name: port for port in self._session.get_outputs()}
        if set(inputs) != set(INPUTS):
            raise InputError(f"its inputs are {', '.join(inputs)}, and must be {', '.join(INPUTS)}")
        _require(outputs, OUTPUTS, "output list")
        for name, port in (inputs | {name: outputs[name] for name in OUTPUTS}).items():
            if port.type != "tensor(float)":
                raise InputError(f"{name} is {port.type}, and must be float32")
        size = inputs["hidden"].shape[-1] if inputs["hidden"].shape else None
        if not isinstance(size, int):
            raise InputError("hidden must have a fixed width")
        for name, example in zip(INPUTS, hover_inputs(self.camera, size, 1), strict=True):
            shape, wanted = inputs[name].shape, example.shape
            fits = len(shape) == len(wanted) and not isinstance(shape[0], int)
            if not fits or any(isinstance(a, int) and a != b for a, b in zip(shape, wanted, strict=True)):
                raise InputError(f"{name} has shape {shape}, and must have {['N', *wanted[1:]]} with N free")
        return size

    def _check_trial(self) -> None:
        inputs = hover_inputs(self.camera, self.hidden_size, 3)
        inputs[0][:, 0, 0, 0] = 0, np.nan, np.inf
        try:
            results = self.act(*inputs)
        except Exception as error:
            raise InputError(f"it does not run on a batch of 3: {error}") from error
        for name, values, width in zip(OUTPUTS, results, (4, self.hidden_size), strict=True):
            if values.shape != (3, width):
                raise InputError(f"{name} has shape {list(values.shape)} for a batch of 3, and must have {[3, width]}")
            if not np.isfinite(values).all():
                raise InputError(f"{name} is not finite for an image with pixels of 0, NaN or infinity")


def _require(mapping: Any, keys: tuple[str, ...], what: str) -> None:
    if missing := [key for key in keys if not isinstance(mapping, dict) or key not in mapping]:
        raise InputError(f"its {what} lacks {', '.join(missing)}")
