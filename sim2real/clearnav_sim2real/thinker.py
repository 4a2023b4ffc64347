"""The policy on a thread of its own, so that the control loop outlives a step that hangs."""

import queue
import threading
from concurrent.futures import Future, wait

import numpy as np

from clearnav.policy import Policy


class Thinker:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._jobs: queue.SimpleQueue[tuple[Future, tuple] | None] = queue.SimpleQueue()
        self._last: Future | None = None
        # An executor's thread would be waited for at exit, hung or not.
        threading.Thread(target=self._work, name="policy", daemon=True).start()

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                job[0].set_result(self.policy.act(*job[1]))
            except BaseException as error:
                job[0].set_exception(RuntimeError(f"the policy failed: {error}"))

    def act(self, inputs: tuple[np.ndarray, ...], patience: float | None) -> tuple[np.ndarray, np.ndarray] | None:
        """The action and the hidden state, or None if they are late."""
        if self._last and not self._last.done():
            return None
        self._last = Future()
        self._jobs.put((self._last, inputs))
        return self._last.result() if wait([self._last], patience).done else None

    def close(self) -> None:
        self._jobs.put(None)
