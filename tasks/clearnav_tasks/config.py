"""The task's settings, and its presets of physics and renderer."""

from importlib.util import find_spec

import torch
from isaaclab.envs import DirectRLEnvCfg
from isaaclab.renderers.renderer_cfg import RendererCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors import CameraCfg, ContactSensorCfg
from isaaclab.sim import PinholeCameraCfg, SimulationCfg
from isaaclab.utils import configclass
from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg, NewtonCollisionPipelineCfg
from isaaclab_newton.renderers import NewtonWarpRendererCfg
from isaaclab_physx.physics import PhysxCfg
from isaaclab_physx.renderers import IsaacRtxRendererCfg
from isaaclab_tasks.utils import PresetCfg

VEHICLE_PATH = "{ENV_REGEX_NS}/Vehicle"
HAS_ISAAC_SIM = find_spec("isaacsim") is not None


@configclass
class VehicleContactsCfg(NewtonCollisionPipelineCfg):
    include_static_kinematic_pairs: bool = False
    """Moving obstacles pass through the scenery and each other. Their contacts would crowd out the vehicle's."""


@configclass
class PhysicsPresets(PresetCfg):
    isaacsim_physx: PhysxCfg = PhysxCfg()
    # MuJoCo's own contacts would make every mesh convex.
    newton_mjwarp: NewtonCfg = NewtonCfg(
        solver_cfg=MJWarpSolverCfg(use_mujoco_contacts=False, njmax=128, nconmax=32), collision_cfg=VehicleContactsCfg()
    )
    default: PhysxCfg | NewtonCfg = isaacsim_physx if HAS_ISAAC_SIM else newton_mjwarp


@configclass
class RendererPresets(PresetCfg):
    isaacsim_rtx: IsaacRtxRendererCfg = IsaacRtxRendererCfg()
    newton_renderer: NewtonWarpRendererCfg = NewtonWarpRendererCfg(enable_textures=False)
    default: RendererCfg = isaacsim_rtx if HAS_ISAAC_SIM else newton_renderer


@configclass
class NavigateSceneCfg(InteractiveSceneCfg):
    """The sensors. The environment adds the vehicle and the scenery, and fits the camera to the policy."""

    camera: CameraCfg = CameraCfg(
        prim_path=f"{VEHICLE_PATH}/Camera",
        data_types=["distance_to_image_plane"],
        spawn=PinholeCameraCfg(),
        width=128,
        height=72,
        update_latest_camera_pose=True,
        renderer_cfg=RendererPresets(),
    )
    contact: ContactSensorCfg = ContactSensorCfg(prim_path=VEHICLE_PATH)


@configclass
class NavigateEnvCfg(DirectRLEnvCfg):
    """The environment sets the time step and the spaces from the policy's camera and rate."""

    policy: str = ""
    """The ClearNav policy that PPO fine-tunes. Without one, it trains the default network from nothing."""
    vehicle: str = ""
    """The vehicle file, or shipped vehicle, that PPO flies. Its camera must be the policy's."""
    scenes: int = 32
    """How many generated scenes PPO trains in."""
    crash_cost: float = 50.0
    """Of a collision, beside a step's cost times its duration."""

    decimation = 1
    episode_length_s = 30.0
    action_space = 4
    observation_space: int | list[int] = 1
    num_rerenders_on_reset = 1
    ui_window_class_type = None
    sim: SimulationCfg = SimulationCfg(
        physics=PhysicsPresets(), device="cuda:0" if torch.cuda.is_available() else "cpu"
    )
    scene: NavigateSceneCfg = NavigateSceneCfg(num_envs=32, env_spacing=0.0)


def backend_of(config: NavigateEnvCfg) -> dict[str, str]:
    """The names of a resolved config's physics and renderer."""
    physics = "newton_mjwarp" if isinstance(config.sim.physics, NewtonCfg) else "isaacsim_physx"
    newton = isinstance(config.scene.camera.renderer_cfg, NewtonWarpRendererCfg)
    return {"physics": physics, "renderer": "newton_renderer" if newton else "isaacsim_rtx"}
