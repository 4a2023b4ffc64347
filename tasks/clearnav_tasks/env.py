"""The Isaac Lab environment. Isaac Lab moves the vehicle, finds its contacts and renders its depth.

Rotors, controller, observation noise, the depth sensor's faults and the rules of a flight are ClearNav's own, the same
that `clearnav eval --plant rotors` uses. Actions and observations are those of the policy's contract.
"""

import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import warp as wp
from isaaclab.assets import AssetBaseCfg, RigidObjectCfg
from isaaclab.envs import DirectRLEnv
from isaaclab.sensors import CameraCfg
from isaaclab.sim import MultiUsdFileCfg, UsdFileCfg
from isaaclab.utils.math import quat_apply_inverse

from clearnav.envelope import camera_differences, check_trained_for
from clearnav.errors import InputError
from clearnav.learn.objective import weighted_terms
from clearnav.learn.rollout import Recording, view
from clearnav.policy import Policy
from clearnav.sim.bank import SceneBank
from clearnav.sim.fleet import Fleet
from clearnav.sim.flight import ENDS, Outcome
from clearnav.sim.rigid_body import RotorSimulator, substeps
from clearnav.vehicle import load_vehicle
from clearnav.world.scene import rotation
from clearnav.world.solids import Solid, centre_at, pack, rotation_at
from clearnav_tasks import stage
from clearnav_tasks.config import VEHICLE_PATH, NavigateEnvCfg
from clearnav_tasks.mission import Mission, starting_point, training_mission

wp.set_module_options({"enable_backward": False})

MOVERS_PATH = "{ENV_REGEX_NS}/Movers"


@wp.kernel
def _locate(fleet: Fleet, origins: wp.array[wp.vec3], origin_w: wp.array[wp.vec3], clearance: wp.array[float]) -> None:
    i = wp.tid()
    status = fleet.status[0, i]
    flight = fleet.flights[i, status.leg]
    origin_w[i] = origins[flight.slot]
    clearance[i] = status.clearance


@wp.kernel
def _pose_movers(
    fleet: Fleet,
    solids: wp.array2d[Solid],
    origin_w: wp.array[wp.vec3],
    dt: float,
    share: float,
    poses: wp.array2d[wp.transform],
) -> None:
    i, k = wp.tid()
    time = (float(fleet.status[0, i].age) + share) * dt
    poses[i, k] = wp.transform(origin_w[i] + centre_at(solids[i, k], time), rotation_at(solids[i, k], time))


def _ppo_mission(cfg: NavigateEnvCfg) -> Mission:
    config, vehicle = starting_point(cfg.policy)[0], load_vehicle(cfg.vehicle) if cfg.vehicle else None
    if vehicle and cfg.policy:
        check_trained_for(Policy(cfg.policy), vehicle, cfg.vehicle)
    elif vehicle and (found := camera_differences(vehicle.camera, config.camera)):
        raise InputError(f"PPO from nothing has the default camera, and in {cfg.vehicle} {found[0]}: give env.policy")
    return training_mission(config, cfg.scene.num_envs, cfg.scenes, cfg.seed or 0, vehicle)


class NavigateEnv(DirectRLEnv):
    """Flies a mission; without one, generated flights for reinforcement learning."""

    cfg: NavigateEnvCfg

    def __init__(
        self, cfg: NavigateEnvCfg, render_mode: str | None = None, mission: Mission | None = None, **kwargs: Any
    ) -> None:
        self.mission = mission = mission or _ppo_mission(cfg)
        scenes = [course.scene for course in mission.courses]
        side = stage.plot_side(scenes, mission.camera.far)
        most = max(len(scene.movers) for scene in scenes)
        movers = [[*scenes[slot].movers, *[stage.SPARE] * most][:most] for slot in mission.flights["slot"][:, 0]]
        self._files = tempfile.TemporaryDirectory()
        self._fit(cfg)
        self._furnish(cfg, side, movers)
        super().__init__(cfg, render_mode, **kwargs)

        device = wp.get_device(self.device).alias
        bank = SceneBank.of(scenes, device, [course.route for course in mission.courses])
        self.flying = RotorSimulator(
            mission.vehicle, bank, mission.flights, mission.camera, mission.control_hz, mission.plant, mission.rules
        )
        """ClearNav's side of the simulation."""
        craft, fleet = self.flying.craft, self.flying.fleet
        self._rigid = view(wp.array(ptr=craft.rigid.ptr, dtype=float, shape=(self.num_envs, 13), device=device))
        self._force_b, self._torque_b = view(craft.force_b)[:, None], view(craft.torque_b)[:, None]
        self._touched, self._outcome = view(fleet.touched), view(self.flying.verdict.outcome)[0]
        self._origins = wp.array(stage.scene_origins(scenes, side), wp.vec3, device=device)
        self._origin_w, self._clearance = (
            wp.zeros(self.num_envs, wp.vec3, device=device),
            wp.zeros(self.num_envs, device=device),
        )
        solids = pack([shape for own in movers for shape in own], device).reshape(len(movers), most)
        self._movers = wp.array(solids, Solid, device=device) if most else None
        self._recording = Recording(self.flying, mission.objective) if mission.objective else None
        self._terms = list(weighted_terms(mission.objective).values()) if mission.objective else []
        self._substep = 0

    def _fit(self, cfg: NavigateEnvCfg) -> None:
        """Set the rates, spaces and camera to the mission's."""
        mission, camera = self.mission, self.mission.camera
        cfg.decimation = cfg.sim.render_interval = substeps(mission.control_hz)
        cfg.sim.dt = 1 / (mission.control_hz * cfg.decimation)
        cfg.scene.num_envs = len(mission.flights)
        cfg.observation_space = [1, camera.height, camera.width]
        sensor = cfg.scene.camera
        sensor.width, sensor.height = camera.width, camera.height
        sensor.spawn.focal_length = sensor.spawn.horizontal_aperture * camera.focal / camera.width
        # What is too near to measure must still hide what is behind it, so it is drawn, and the sensor blanks it.
        sensor.spawn.clipping_range = (0.01, 2 * camera.far)
        sensor.offset = CameraCfg.OffsetCfg(camera.position, rotation(0, -math.radians(camera.pitch_up_deg)), "world")

    def _furnish(self, cfg: NavigateEnvCfg, side: float, movers: list[list]) -> None:
        folder, scenes = Path(self._files.name), [course.scene for course in self.mission.courses]
        body = UsdFileCfg(
            usd_path=stage.write_vehicle(folder / "vehicle.usdc", self.mission.vehicle), activate_contact_sensors=True
        )
        cfg.scene.vehicle = RigidObjectCfg(prim_path=VEHICLE_PATH, spawn=body)
        scenery = UsdFileCfg(usd_path=stage.write_scenery(folder / "scenery.usdc", scenes, side))
        cfg.scene.scenery = AssetBaseCfg(prim_path="/World/Scenery", spawn=scenery, collision_group=-1)
        if movers[0]:
            files = [stage.write_movers(folder / f"movers_{i}.usdc", shapes) for i, shapes in enumerate(movers)]
            cfg.scene.traffic = AssetBaseCfg(
                prim_path=MOVERS_PATH, spawn=MultiUsdFileCfg(usd_path=files, random_choice=False)
            )
            for k in range(len(movers[0])):
                setattr(cfg.scene, f"mover_{k}", RigidObjectCfg(prim_path=f"{MOVERS_PATH}/mover_{k}"))

    def _read_state(self) -> None:
        data = self.scene["vehicle"].data
        self._rigid[:, :7] = data.root_link_pose_w.torch
        self._rigid[:, :3] -= view(self._origin_w)
        self._rigid[:, 7:10] = data.root_com_lin_vel_w.torch
        self._rigid[:, 10:] = data.root_com_ang_vel_b.torch
        if self._substep:
            self._touched |= self.scene["contact"].data.net_forces_w.torch.flatten(1).any(1)

    def _move_movers(self, share: float) -> None:
        """Put the moving shapes where they are after `share` of the present step."""
        if self._movers is not None:
            poses = wp.empty(self._movers.shape, wp.transform, device=self.flying.device)
            inputs = [self.flying.fleet, self._movers, self._origin_w, self.flying.dt, share, poses]
            wp.launch(_pose_movers, poses.shape, inputs, device=self.flying.device)
            for k, pose in enumerate(view(poses).unbind(1)):
                self.scene[f"mover_{k}"].write_root_pose_to_sim_index(root_pose=pose.contiguous())

    def _pre_physics_step(self, actions: torch.Tensor) -> None:
        view(self.flying.fleet.action)[0] = actions
        self._touched.zero_()
        self._substep = 0

    def _apply_action(self) -> None:
        self._read_state()
        self.flying.push(self._substep)
        self._substep += 1
        self.scene["vehicle"].permanent_wrench_composer.set_forces_and_torques_index(self._force_b, self._torque_b)
        self._move_movers(self._substep / self.cfg.decimation)

    def _get_dones(self) -> tuple[torch.Tensor, torch.Tensor]:
        if self._substep != self.cfg.decimation:
            raise RuntimeError("this physics back end does not let the rotors act at each of its steps")
        self._read_state()
        self.flying.publish()
        self.flying.settle(0)
        self.extras["outcome"] = outcome = self._outcome.clone()
        ended = outcome[outcome != Outcome.FLYING]
        self.extras["log"] = {f"flights/{end.name.lower()}": (ended == end).float() for end in ENDS}
        return (outcome == Outcome.SUCCESS) | (outcome == Outcome.COLLISION), outcome == Outcome.TIMEOUT

    def _get_rewards(self) -> torch.Tensor:
        cost = self.cfg.crash_cost * (self._outcome == Outcome.COLLISION)
        if self._recording and (objective := self.mission.objective):
            flown = self._recording.trajectory()
            for term, weight in self._terms:
                cost += self.step_dt * weight * term(flown, objective)[0]
        (self._recording or self.flying).rewind()
        return -cost

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Put every vehicle at the start of its first flight."""
        self.flying.begin()
        return super().reset(seed, options)

    def _reset_idx(self, env_ids: Sequence[int]) -> None:
        super()._reset_idx(env_ids)
        self.flying.place()
        self._locate()
        rigid, vehicle = self._rigid[env_ids], self.scene["vehicle"]
        rigid[:, :3] += view(self._origin_w)[env_ids]
        vehicle.write_root_pose_to_sim_index(root_pose=rigid[:, :7].contiguous(), env_ids=env_ids)
        vehicle.write_root_velocity_to_sim_index(root_velocity=rigid[:, 7:].contiguous(), env_ids=env_ids)
        self._move_movers(0.0)
        self.sim.forward()  # or the first frame would show where the last flight ended

    def _locate(self) -> None:
        inputs = [self.flying.fleet, self._origins, self._origin_w, self._clearance]
        wp.launch(_locate, self.num_envs, inputs, device=self.flying.device)

    def _get_observations(self) -> dict[str, torch.Tensor]:
        """`policy` is the contract's depth. `critic` is privileged."""
        depth = view(self.flying.camera.depth)
        image = self.scene["camera"].data.output["distance_to_image_plane"].torch.permute(0, 3, 1, 2)
        lens = self.flying.camera.lens
        depth.copy_(image.where((image >= lens.near) & (image <= lens.far), 0.0))
        self.flying.sense(0)
        self._locate()
        state, goal = view(self.flying.fleet.state)[0].clone(), view(self.flying.fleet.goal)[0].clone()
        to_body = [quat_apply_inverse(state[:, :4].roll(-1, 1), vector) for vector in (state[:, 4:], goal[:, :3])]
        critic = torch.cat([*to_body, goal[:, 3:], view(self._clearance)[:, None]], 1)
        return {"policy": depth.clone(), "state": state, "goal": goal, "critic": critic}
