"""A trial is a suite flown under some conditions. Its score says enough to fly any of its flights again."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from clearnav.evaluate.flights import POINT_MASS, Conditions, fly_suite
from clearnav.evaluate.score import Results, compare, score
from clearnav.evaluate.suites import Scenario
from clearnav.policy import SHIPPED, Policy


def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@dataclass(frozen=True)
class Trial:
    suite: str
    scenarios: Sequence[Scenario]
    conditions: Conditions = POINT_MASS
    overlap: bool = False
    """Movers may pass through other obstacles."""
    scene: dict[str, Any] | None = None
    """The options that name a user's scene, if it stands for the suite."""

    @property
    def setup(self) -> dict[str, Any]:
        return {"conditions": asdict(self.conditions), "overlap": self.overlap, "scene": self.scene}

    def score(self, policy: Policy, results: Results, backend: dict[str, str] | None = None) -> dict[str, Any]:
        file = policy.path.stem if policy.path.parent == SHIPPED else str(policy.path.absolute())
        origin: dict[str, Any] = {"file": file, "sha256": policy.sha256, "control_hz": policy.control_hz}
        origin |= {"camera": asdict(policy.camera), "setup": self.setup}
        return score(policy.name, self.suite, backend or self.conditions.backend, results) | origin

    def fly(
        self,
        policies: Sequence[Policy],
        flights: int,
        device: str,
        advance: Callable[[float], object] = lambda share: None,
    ) -> dict[str, Any]:
        """The first policy's score, with the `others` and their `comparisons`."""
        scores, flown = [], []
        for policy in policies:
            results = fly_suite(
                policy, self.scenarios, flights, device, self.conditions, lambda share: advance(share / len(policies))
            )
            flown.append(results)
            scores.append(self.score(policy, results))
        return scores[0] | {"others": scores[1:], "comparisons": compare(flown)}
