"""The bridge on the wall's clock, as `clearnav fly` runs it."""

import gc
import math
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from clearnav_sim2real.bridge import Bridge, State
from clearnav_sim2real.depth.frame import DepthSource

POLL = 0.005
"""The longest sleep between two steps, s."""
UNHEARD = 3.0
"""After a fault, an autopilot that is not heard for this long is left to its own failsafe, s."""
GIVE_UP = 30.0
"""... and so is one that has taken no mode in this time, s."""
AFTERMATH = 2.0
"""The log goes on for this long after a stop, s."""


@contextmanager
def printer() -> Iterator[Callable[[str], None]]:
    """Prints from a thread of its own, as a terminal at the end of a stalled SSH link blocks whoever writes to it."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def work() -> None:
        for line in iter(lines.get, None):
            with suppress(OSError):
                print(line, flush=True)

    thread = threading.Thread(target=work, name="terminal", daemon=True)
    thread.start()
    try:
        yield lines.put
    finally:
        lines.put(None)
        thread.join(2)


@contextmanager
def _signals(bridge: Bridge) -> Iterator[None]:
    """Each of them stops the vehicle first. Python lets only the main thread take them."""
    kinds = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP
    before = {
        kind: signal.signal(kind, lambda kind, _: bridge.interrupt(f"interrupted by {signal.Signals(kind).name}"))
        for kind in kinds
        if threading.current_thread() is threading.main_thread() and signal.getsignal(kind) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def _over(bridge: Bridge) -> bool:
    if not (stop := bridge.stop):
        rehearsing = bridge.settings.shadow and not bridge.error
        return (bridge.state == State.FAULT and not rehearsing) or (bool(bridge.leaving) and not bridge.engaged)
    now = bridge.clock()
    unheard = now - max(bridge.autopilot.estimate.answered, stop.began) > UNHEARD
    return unheard or now - stop.began > (AFTERMATH if stop.done else GIVE_UP)


def run(bridge: Bridge, source: DepthSource, until: Callable[[], object] = bool, wait: float = math.inf) -> None:
    """Step the bridge until a fault has stopped the vehicle, and close it and the source.

    Ctrl-C, or `until()` coming true, ends it too, after stopping the vehicle if it is in the bridge's hands. So does
    a preflight that has not passed in `wait` seconds. `bridge.fault` and `bridge.problems` then say what happened.
    """
    deadline = bridge.clock() + wait
    gc.freeze()  # or a full collection would go through every module, in the middle of a flight
    with _signals(bridge):
        try:
            bridge.eye.watch(source)
            while not _over(bridge):
                bridge.step()
                deadline = math.inf if bridge.state != State.PREFLIGHT else deadline
                try:
                    if not bridge.leaving and (bridge.clock() > deadline or until()):
                        bridge.interrupt("asked to end")
                except BaseException as error:
                    bridge.interrupt(f"{type(error).__name__}: {error}")
                time.sleep(min(max(bridge.next_tick - bridge.clock(), 0), POLL))
        finally:
            bridge.close()
            gc.unfreeze()
