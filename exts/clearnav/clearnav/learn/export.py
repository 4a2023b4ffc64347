"""Writing a network as an ONNX policy, and checking the file against the network."""

import json
import logging
import tempfile
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from pydantic import TypeAdapter
from torch import nn

from clearnav import policy
from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav.files import check_writable, write_whole
from clearnav.learn.config import TrainConfig
from clearnav.learn.network import build_network
from clearnav.learn.run import Run

OPSET = 18
IR_VERSION = 9
"""Old enough for the ONNX Runtime builds that Jetsons have."""
CHECKED_STEPS = 40
TOLERANCE = 2e-3
"""Between the file's actions and the network's, m/s² and rad."""
TRAINED_ON = (
    "lag",
    "yaw_lag",
    "delay",
    "drag",
    "max_thrust",
    "radius",
    "depth_noise",
    "depth_holes",
    "depth_latency",
    "frame_rate",
)


def export_network(
    network: nn.Module, camera: Camera, control_hz: float, out: str | Path, extra: dict[str, Any] | None = None
) -> float:
    """Write `out`, with `extra` in its metadata. Returns the largest difference of its actions from the network's."""
    check_writable(Path(out))
    network = network.cpu().eval()
    example = tuple(map(torch.from_numpy, policy.hover_inputs(camera, network.hidden_size, 2)))  # type: ignore[arg-type]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            example,
            input_names=policy.INPUTS,
            output_names=policy.OUTPUTS,
            dynamic_shapes=({0: "N"},) * len(example),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes hold stack traces, and so the paths of the machine that it ran on.
    part: Any
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    _store_halves(graph)
    model.ir_version = IR_VERSION
    metadata = {"format": policy.FORMAT, "control_hz": control_hz, "camera": asdict(camera), **(extra or {})}
    onnx.helper.set_model_props(model, {policy.METADATA_KEY: json.dumps(metadata)})
    with tempfile.TemporaryDirectory() as scratch:
        onnx.save(model, candidate := Path(scratch, policy.POLICY_FILE))
        difference = check_against(network, policy.Policy(candidate))
        write_whole(Path(out), candidate.read_bytes())
    return difference


def _store_halves(graph: onnx.GraphProto) -> None:
    """Store as float16 each large tensor that loses nothing by it. The graph still computes in float32."""
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if values.dtype == np.float32 and values.size > 1000 and (values == values.astype(np.float16)).all():
            name, widened = tensor.name, f"{tensor.name}/float32"
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), name))
            for node in graph.node:
                node.input[:] = [widened if each == name else each for each in node.input]
            for info in graph.value_info:
                info.name = widened if info.name == name else info.name
            graph.node.insert(0, onnx.helper.make_node("Cast", [name], [widened], to=onnx.TensorProto.FLOAT))


def _halved(network: nn.Module) -> nn.Module:
    for weights in network.parameters():
        weights.data = weights.data.half().float()
    return network


@torch.no_grad()
def check_against(network: nn.Module, exported: policy.Policy) -> float:
    """The largest difference of action over a sequence of random inputs, each side carrying its own hidden state."""
    rng, camera, count, worst = np.random.default_rng(0), exported.camera, 5, 0.0
    network.eval()  # in training it may compute in bfloat16
    hidden = np.zeros((count, exported.hidden_size), np.float32)
    own_hidden = torch.from_numpy(hidden)
    for _ in range(CHECKED_STEPS):
        depth = rng.uniform(1, 10, (count, 1, camera.height, 1)) + rng.uniform(0, 5, (count, 1, 1, camera.width))
        holes = rng.random(depth.shape) < 0.2
        depth[holes] = rng.choice([0, np.nan, np.inf], holes.sum())
        attitude = rng.normal(0, [1, 0.15, 0.15, 1], (count, 4))
        state = np.hstack([attitude / np.linalg.norm(attitude, axis=1, keepdims=True), rng.normal(0, 2, (count, 3))])
        goal = np.hstack([rng.normal(0, 5, (count, 3)), rng.uniform(1, 8, (count, 1))])
        inputs = [values.astype(np.float32) for values in (depth, state, goal)]
        action, hidden = exported.act(inputs[0], inputs[1], inputs[2], hidden)
        own_action, own_hidden = network(*map(torch.from_numpy, inputs), own_hidden)
        difference = action - own_action.numpy()
        difference[:, 3] = np.angle(np.exp(1j * difference[:, 3]))
        worst = float(np.maximum(worst, np.abs(difference).max()))
    if not worst <= TOLERANCE:
        raise InputError(f"the ONNX file's actions differ from the network's by {worst:.3g}: nothing was written")
    return worst


def export_run(run: Run, out: str | Path, half: bool = False) -> float:
    """Export the run's last checkpoint."""
    config, checkpoint = run.config, run.latest()
    if checkpoint is None:
        raise InputError(f"the run {run.folder} has no checkpoint yet")
    network = build_network(config.network, config.camera)
    checkpoint.restore(network)
    return export_trained(_halved(network) if half else network, config, out, steps=checkpoint.position.steps(config))


def export_trained(network: nn.Module, config: TrainConfig, out: str | Path, **facts: Any) -> float:
    """Export a network with what it was trained on, and these further facts of its training."""
    ranges = {name: getattr(config.plant, name) for name in TRAINED_ON}
    if scan := config.curriculum.scan:  # a policy gets passed on, and need not tell where its owner keeps her files
        scan = replace(scan, source=scan.source | {"path": Path(scan.source["path"]).name})
        config = replace(config, curriculum=replace(config.curriculum, scan=scan))
    extra = {
        "trained_on": {"speed": config.curriculum.speeds, **ranges},
        "training": {**facts, "config": asdict(config)},
    }
    return export_network(network, config.camera, config.control_hz, out, extra)


def config_of(exported: policy.Policy) -> TrainConfig | None:
    """How a file was trained, if ClearNav exported it from one of its own networks; otherwise None."""
    try:
        config = TypeAdapter(TrainConfig).validate_python(exported.metadata["training"]["config"])
    except (KeyError, TypeError, ValueError):
        return None
    # A file must never choose what gets imported or read.
    if config.network.factory not in {f"clearnav.learn.network:{name}Network" for name in ("Heading", "Paper")}:
        return None
    return replace(
        config, objective=replace(config.objective, extra=()), curriculum=replace(config.curriculum, scan=None)
    )


def network_of(exported: policy.Policy) -> nn.Module | None:
    """The torch network inside such a file; otherwise None."""
    if not (config := config_of(exported)):
        return None
    network = build_network(config.network, config.camera)
    stored = {tensor.name: tensor for tensor in onnx.load(exported.path, load_external_data=False).graph.initializer}
    if not stored.keys() >= network.state_dict().keys():
        return None
    network.load_state_dict(
        {name: torch.tensor(onnx.numpy_helper.to_array(stored[name])) for name in network.state_dict()}
    )
    return network


def export(name: str | Path, out: str | Path, half: bool = False) -> float | None:
    """Export a run, or copy a policy file. Returns the difference from its network, if it holds one of ours.

    `half` rounds a run's weights to float16, which halves the file.
    """
    if Path(name, "config.json").is_file():
        return export_run(Run(name), out, half)
    if half:
        raise InputError(f"only a run can be exported at half the size, and {name} is not one")
    exported = policy.Policy(name)
    network = network_of(exported)
    difference = check_against(network, exported) if network else None
    write_whole(Path(out), exported.path.read_bytes())
    return difference
