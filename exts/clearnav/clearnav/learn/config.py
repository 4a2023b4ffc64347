"""Everything that decides a training run. The defaults are the default preset."""

from dataclasses import field
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field
from pydantic.dataclasses import dataclass
from tyro.conf import Suppress

from clearnav.camera import Camera
from clearnav.sim.settings import QUEUE, STRICT, Band, NonNegative, Plant, Positive, Rules, Share

if TYPE_CHECKING:
    from clearnav.world.scene import Scene, Vec3

DEFAULT_MINUTES, TUNING_MINUTES = 3.0, 5.0
MOST_STEPS = 2_000_000
"""In one rollout, all of which stays in memory for the backward pass."""
Size = Annotated[int, Field(ge=1, le=4096)]


@dataclass(frozen=True, config=STRICT)
class NetworkConfig:
    """The policy network."""

    factory: str = "clearnav.learn.network:HeadingNetwork"
    """`module:name` of a callable that takes this config and the camera, and returns the network."""
    grid: tuple[Size, Size] = (16, 9)
    """Columns and rows that inverse depth is pooled to."""
    convolutions: tuple[tuple[Size, Size, Size], ...] = ()
    """Channels, kernel and stride of each."""
    strips: tuple[tuple[Size, Size, Size], ...] = ()
    """The same, of further convolutions that run only across the image and take in its whole height."""
    dense: tuple[Size, ...] = (256,)
    """Widths of the hidden layers between the convolutions and the depth branch's projection."""
    width: Size = 128
    """Of the three branches and the recurrent cell."""
    goal_gain: Positive = 1.5
    """Of the goal encoding's velocity command, 1/s."""
    recall_hz: Positive | None = None
    """Gives the default network a memory of the image, for movers and the blind zone. It must equal control_hz."""
    bfloat16: bool = False
    """Train the depth branch and the cell in bfloat16, on CUDA or a processor with AVX-512 BF16."""


@dataclass(frozen=True, config=STRICT)
class Weights:
    """Of the cost terms (equation 9)."""

    progress: NonNegative = 4.0
    overspeed: NonNegative = 0.25
    collision: NonNegative = 18.0
    acceleration: NonNegative = 0.005
    jerk: NonNegative = 0.0006
    body_rate: NonNegative = 0.06
    heading: NonNegative = 2.0
    proximity: NonNegative = 0.15
    slip: NonNegative = 0.1
    cruise: NonNegative = 4.0
    """Not in the paper."""
    threat: NonNegative = 0.0
    """Nor is this."""


@dataclass(frozen=True, config=STRICT)
class Objective:
    """The cost of a step."""

    weights: Weights = field(default_factory=Weights)
    extra: tuple[tuple[str, float], ...] = ()
    """Your own terms: `module:function` and a weight for each."""
    window: Positive = 0.1
    """Over which progress averages velocity, s."""
    braking: Positive | None = 8.0
    """Progress asks for a speed that stops at the goal with this deceleration, m/s². None: it never slows."""
    pace: Positive | None = 5.0
    """Progress and cruise are scaled down in proportion for commanded speeds above this, m/s. None: never."""
    crawl: Positive | None = None
    """Overspeed is scaled up for commanded speeds below this, so that it counts as a share of them, m/s."""
    cruise_speed: Positive | None = None
    """Off the route, cruise asks for no more than this, so that circling at speed does not pay, m/s."""
    shell: NonNegative = 0.7
    """Clearance within which closing speed costs: d_f of equation 12, m."""
    relative: bool = False
    """Closing speed counts an obstacle's own motion."""
    barrier: NonNegative = 3.0
    """β1 of equation 12."""
    sharpness: Positive = 10.0
    """-β2 of equation 12, 1/m."""
    inflation: NonNegative = 0.2
    """δ of equation 16, m."""
    look_ahead: NonNegative | None = 0.4
    """τ of equation 15, s. None leaves the heading to equation 13."""
    discount: Annotated[float, Field(gt=0, le=1)] = 1.0
    """γ of equation 3, per step."""


@dataclass(frozen=True, config=STRICT)
class Optimiser:
    """AdamW on a cosine schedule."""

    learning_rate: Annotated[float, Field(gt=0, le=1)] = 7e-3
    final_share: Share = 0.02
    """Of the learning rate, at the end."""
    weight_decay: NonNegative = 0.01
    clip: Positive = 5.0
    """Largest gradient norm."""
    rotate: bool = True
    """Run AdamW in the eigenbasis of each weight matrix's gradients (SOAP), which learns more from each batch."""
    gradient_decay: NonNegative = 0.6
    """Of the gradients of position and velocity, back through time, 1/s."""


@dataclass(frozen=True, config=STRICT)
class Families:
    """How often the second stage draws each family of scenes, in proportion."""

    scatter: NonNegative = 0.27
    thickets: NonNegative = 0.36
    forest: NonNegative = 0.1
    yard: NonNegative = 0.1
    rooms: NonNegative = 0.1
    traffic: NonNegative = 0.07
    swarm: NonNegative = 0.0
    pockets: NonNegative = 0.0
    offices: NonNegative = 0.0

    def __post_init__(self) -> None:
        if not any(vars(self).values()):
            raise ValueError("at least one family needs a share above 0")

    def draw(self, rng: np.random.Generator) -> "tuple[Scene, Vec3]":
        """A scene of one of the families, and its goal."""
        from clearnav.world.generators import FAMILIES  # loads Warp, which `--help` can do without

        names, shares = zip(*vars(self).items(), strict=True)
        return FAMILIES[names[rng.choice(len(names), p=np.divide(shares, sum(shares)))]](rng)


@dataclass(frozen=True, config=STRICT)
class Scan:
    """A user's scene to train in."""

    source: dict[str, Any]
    """The fields of its `ScanSource`."""
    digest: str
    """Of what it held when the run began."""


@dataclass(frozen=True, config=STRICT)
class Curriculum:
    """Where training flies."""

    families: Families = field(default_factory=Families)
    scan: Annotated[Scan | None, Suppress] = None
    scan_share: Share = 0.35
    """Of the scenes, that are the one of --scene. The rest are generated, so that the policy does not forget."""
    arena_share: Share = 0.01
    """Of the run, spent in the empty arena without the collision and proximity terms."""
    speeds: Band = (0.5, 10.0)
    """Commanded, m/s."""
    time_limit: Positive = 12.0
    """Of a flight, s."""
    route_cell: Annotated[float, Field(ge=0.1, le=1)] = 0.4
    """Of the time-of-arrival grid, m."""
    route_slowest: Annotated[float, Field(ge=0.01, le=1)] = 0.3
    """Speed of its wave at a generated scene's surfaces, as a share of that in the open. Higher takes narrower gaps."""
    steps_per_scene: Annotated[int, Field(ge=100)] = 4000
    """A new scene is made after this many steps, but no more than two in an iteration."""


@dataclass(frozen=True, config=STRICT)
class TrainConfig:
    """Train a policy. The run ends when the first of its budgets is spent."""

    preset: str = "default"
    """Where the other defaults come from: default, best, paper, baseline or oa-only."""
    start: Annotated[str | None, Suppress] = None
    """The name of the policy whose weights the run began with, if any."""
    minutes: Positive | None = None
    """Wall time of learning; 3, or 5 with --from, if there is no step budget."""
    steps: Annotated[int, Field(ge=1)] | None = None
    """Control steps, over all vehicles. Without --minutes, the same seed and workers give the same weights."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    workers: Annotated[int, Field(ge=1, le=1024)] | None = None
    """Processes that share the vehicles. By default, one for each core."""
    vehicles: Annotated[int, Field(ge=1, le=65536)] = 128
    horizon: Annotated[int, Field(ge=2, le=2000)] = 40
    """Steps of each rollout, and so of back-propagation."""
    control_hz: Annotated[float, Field(ge=5, le=500)] = 20.0
    cuda_graph: bool = True
    """On CUDA, capture each rollout. Turn it off for a term or network of your own that waits for the GPU."""
    camera: Camera = field(default_factory=Camera)
    shrink: Size = 2
    """Training renders this many times fewer pixels along each side than the camera has."""
    network: NetworkConfig = field(default_factory=NetworkConfig)
    objective: Objective = field(default_factory=Objective)
    optimiser: Optimiser = field(default_factory=Optimiser)
    curriculum: Curriculum = field(default_factory=Curriculum)
    plant: Plant = field(
        default_factory=lambda: Plant(
            radius=0.3,
            lag=(0.07, 0.17),
            yaw_lag=(0.08, 0.3),
            delay=(0.01, 0.11),
            drag=(0.0, 0.3),
            wind=(0.0, 3.0),
            gravity_sigma=0.6,
            depth_noise=(0.0, 0.006),
            depth_holes=(0.0, 0.15),
            depth_latency=(0.0, 0.07),
        )
    )
    rules: Rules = field(default_factory=lambda: Rules(linger=0.6, patience=1.5))

    def __post_init__(self) -> None:
        sides = (self.camera.width, self.camera.height)
        if any(side % (self.shrink * cells) for side, cells in zip(sides, self.network.grid, strict=True)):
            raise ValueError(f"the camera's {sides} pixels must be a multiple of shrink times the network's grid")
        if self.plant.delay[1] * self.control_hz > QUEUE:
            raise ValueError(f"plant.delay can be at most {QUEUE} control steps, {QUEUE / self.control_hz:.3g} s")
        if self.network.recall_hz not in (None, self.control_hz):
            raise ValueError(f"network.recall_hz must be None or the control rate, {self.control_hz:g}")
        if self.workers and self.vehicles % self.workers:
            raise ValueError(f"{self.workers} workers cannot share {self.vehicles} vehicles equally")
        if self.vehicles * self.horizon > MOST_STEPS * (self.workers or 1):
            raise ValueError(f"vehicles times horizon can be at most {MOST_STEPS:,} for each of --workers")
        if self.curriculum.speeds[0] <= 0:
            raise ValueError("curriculum.speeds must be above 0")

    @property
    def seconds(self) -> float | None:
        """The time budget, if there is one."""
        minutes = self.minutes or (None if self.steps else TUNING_MINUTES if self.start else DEFAULT_MINUTES)
        return minutes and 60 * minutes
