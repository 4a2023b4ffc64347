"""The delay, timed directly: the autopilot reports its thrust, which echoes each command once that has arrived."""

import numpy as np

from clearnav_sim2real.fitting.estimate import Estimate
from clearnav_sim2real.fitting.record import Record

DELAYS = np.arange(0.0005, 0.5, 0.001)
LEAST_SAMPLES, MOST_SAMPLES = 40, 2000
LEAST_CONTRAST = 4.0
"""A wrong delay must match this many times worse than the best, or the autopilot does more than echo."""
WIDEST = 0.0125
"""Reports that keep step with the commands match over a wider range of delays than this, and do not time them, s."""


def echoed_delay(record: Record) -> Estimate | None:
    misses = []
    for command, _, _, thrust in [] if record.onboard else record.stretches:
        times, echoed = (each[:MOST_SAMPLES] for each in thrust.between(command.times[0] + DELAYS[-1], np.inf))
        sent = command.values[np.searchsorted(command.times, times - DELAYS[:, None], "right") - 1, 4]
        # Changes of the ratio, which the autopilot's slowly changing hover thrust drops out of.
        misses.append(np.abs(np.diff(np.log(echoed.T.clip(1e-3) / sent.clip(1e-3)), axis=1)))
    if sum(each.shape[1] for each in misses) < LEAST_SAMPLES:
        return None
    miss = np.hstack(misses).mean(1)
    usual, least = np.median(miss), miss.min()
    matching = DELAYS[miss <= least + 0.01 * (usual - least)]
    if usual <= LEAST_CONTRAST * least + 1e-4 or np.ptp(matching) > WIDEST:
        return None
    # The autopilot's controller runs in ticks, and a command has no effect before the first that shows it.
    return Estimate(float(matching[-1]) + 0.0005, float(np.ptp(matching)) / 2 + 0.001)
