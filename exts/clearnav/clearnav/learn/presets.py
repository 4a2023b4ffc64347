"""Named configurations. Where the paper gives no value, its presets take DepthNav's, which is the paper's baseline."""

from dataclasses import replace

from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav.learn.config import Curriculum, Families, NetworkConfig, Objective, Optimiser, TrainConfig, Weights
from clearnav.sim.settings import Plant, Rules

DEFAULT = TrainConfig()
BEST = TrainConfig(
    preset="best",
    steps=150_000_000,
    vehicles=512,
    network=NetworkConfig(grid=(32, 9), strips=((32, 5, 2),), width=192, recall_hz=DEFAULT.control_hz, bfloat16=True),
    objective=Objective(
        weights=Weights(progress=8.0, collision=28.0, heading=1.2, cruise=6.5, threat=550.0),
        crawl=4.0,
        cruise_speed=3.0,
        relative=True,
    ),
    optimiser=Optimiser(learning_rate=4e-3, final_share=0.01),
    curriculum=Curriculum(
        families=Families(
            scatter=0.06,
            thickets=0.33,
            forest=0.05,
            yard=0.04,
            rooms=0.04,
            traffic=0.02,
            swarm=0.33,
            pockets=0.06,
            offices=0.07,
        ),
        arena_share=0.002,
        time_limit=20.0,
        route_slowest=0.7,
    ),
    plant=replace(DEFAULT.plant, max_thrust=18.0, lag=(0.07, 0.2), yaw_lag=(0.08, 0.4), drag=(0.0, 0.45)),
)
PAPER = TrainConfig(
    preset="paper",
    steps=20_500 * 16 * 150,
    vehicles=16,
    horizon=150,
    control_hz=50.0,
    camera=Camera(hfov_deg=89.0),
    shrink=1,
    network=NetworkConfig(
        factory="clearnav.learn.network:PaperNetwork",
        grid=(16, 12),
        convolutions=((32, 2, 1), (64, 3, 1), (128, 3, 1)),
        dense=(),
        width=192,
    ),
    objective=Objective(
        # The paper does not publish the weights of proximity and slip, δ or τ. They are ours.
        weights=Weights(
            progress=4.0,
            overspeed=1.0,
            collision=6.0,
            acceleration=0.01,
            jerk=0.001,
            body_rate=0.3,
            heading=4.0,
            proximity=0.15,
            slip=0.15,
            cruise=0.0,
        ),
        window=2.0,
        braking=None,
        pace=None,
        shell=1.0,
        barrier=2.5,
        sharpness=6.0,
        inflation=0.2,
        look_ahead=0.4,
    ),
    optimiser=Optimiser(learning_rate=1e-3, final_share=0.5, clip=5.0, rotate=False, gradient_decay=0.92),
    curriculum=Curriculum(
        families=Families(traffic=0.0),
        arena_share=500 / 20_500,
        time_limit=30.0,
        route_cell=0.25,
        steps_per_scene=10_000,
    ),
    plant=Plant(radius=0.3, gravity_sigma=1.5),
    rules=Rules(),
)
OA_ONLY = replace(
    PAPER,
    preset="oa-only",
    objective=replace(PAPER.objective, weights=replace(PAPER.objective.weights, slip=0.0), look_ahead=None),
    curriculum=replace(PAPER.curriculum, speeds=(1.0, 5.0)),
)
BASELINE = replace(
    OA_ONLY,
    preset="baseline",
    objective=replace(OA_ONLY.objective, weights=replace(OA_ONLY.objective.weights, proximity=0.0)),
)
PRESETS = {config.preset: config for config in (DEFAULT, BEST, PAPER, BASELINE, OA_ONLY)}


def preset(name: str = "default") -> TrainConfig:
    if name not in PRESETS:
        raise InputError(f"unknown preset {name!r}: choose from {', '.join(PRESETS)}")
    return PRESETS[name]
