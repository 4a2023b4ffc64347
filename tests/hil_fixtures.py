"""Benches round the stand-in autopilot. The wiring is its dialect, and UDP or a pseudo-terminal."""

from contextlib import ExitStack, closing

import pytest

from clearnav.vehicle import Vehicle
from clearnav_sim2real.dialects import ARDUCOPTER, PX4
from clearnav_sim2real.hil.builtin import Builtin
from tests.hil_bench import Bench

WIRINGS = {"px4-udp": (PX4, False), "arducopter-serial": (ARDUCOPTER, True)}
ALL_WIRINGS = WIRINGS | {"px4-serial": (PX4, True), "arducopter-udp": (ARDUCOPTER, False)}
both = pytest.mark.parametrize("wiring", WIRINGS)
every = pytest.mark.parametrize("wiring", ALL_WIRINGS)
px4 = pytest.mark.parametrize("wiring", ["px4-udp", "px4-serial"])
arducopter = pytest.mark.parametrize("wiring", ["arducopter-udp", "arducopter-serial"])


@pytest.fixture
def airborne():
    """Makes a bench whose vehicle hovers, with its autopilot set up as preflight wants it."""
    with ExitStack() as stack:

        def make(wiring="px4-udp", gps=True, strength=1.0, **settings):
            dialect, serial = ALL_WIRINGS[wiring]
            firmware = stack.enter_context(closing(Builtin(Vehicle(), dialect, gps)))
            firmware.control.strength = strength
            bench = stack.enter_context(closing(Bench(firmware, serial, **settings)))
            bench.take_off()
            return bench

        yield make
