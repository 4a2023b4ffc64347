"""Isaac Lab's own camera beside ours, on the same views: python benchmarks/isaac_camera.py"""

import sys
import time
from collections.abc import Callable

import numpy as np
import warp as wp

from clearnav.camera import Camera
from clearnav.evaluate.suites import PLANT, static
from clearnav.learn.trainer import torch_device
from clearnav.vehicle import Vehicle
from clearnav_tasks import validate
from clearnav_tasks.config import backend_of
from clearnav_tasks.mission import Mission

VIEWS = 64


def frames_per_second(render: Callable[[], object]) -> float:
    render()
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < 4:
        render()
        wp.synchronize()
        count += VIEWS
    return count / (time.perf_counter() - began)


def main() -> None:
    config = validate.configure(torch_device(sys.argv[1] if len(sys.argv) > 1 else "auto"))
    courses, flights = static()[0].build(0, VIEWS)
    mission = Mission(courses, np.stack([flights, flights], 1), Camera(), 20, Vehicle(), PLANT)
    with validate.launched(config), validate.make(config, mission) as env:
        env.reset()

        def render_theirs() -> object:
            env.scene["camera"].reset()
            return env.scene["camera"].data

        theirs, ours = frames_per_second(render_theirs), frames_per_second(lambda: env.flying.look(0))
        print(f"one thread, from the starts of the baseline scenario: ours {ours:,.0f} frames/s")
        print(f"Isaac Lab's {backend_of(config)['renderer']} {theirs:,.0f} frames/s: {ours / theirs:.0f}x")


if __name__ == "__main__":
    main()
