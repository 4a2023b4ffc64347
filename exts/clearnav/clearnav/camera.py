"""The depth camera: a centred pinhole with square pixels, fixed to the body."""

import math
from dataclasses import dataclass, replace

from clearnav.errors import InputError

MAX_SIDE = 4096


@dataclass(frozen=True)
class Camera:
    """A depth camera. Row 0 of its image is the top and column 0 the left."""

    width: int = 128
    height: int = 72
    hfov_deg: float = 85.0
    position: tuple[float, float, float] = (0.1, 0.0, 0.0)
    """In the body frame (x forward, y left, z up), m."""
    pitch_up_deg: float = 0.0
    near: float = 0.25
    """Nearer surfaces give no return, m."""
    far: float = 20.0
    """Farther surfaces give no return, m."""

    def __post_init__(self) -> None:
        if not all(isinstance(side, int) and 1 <= side <= MAX_SIDE for side in (self.width, self.height)):
            raise InputError(f"camera width and height must be whole numbers from 1 to {MAX_SIDE}")
        if not 0 < self.hfov_deg < 180:
            raise InputError(f"camera hfov_deg must be between 0 and 180, not {self.hfov_deg}")
        if len(self.position) != 3 or not all(map(math.isfinite, self.position)):
            raise InputError(f"camera position must be three finite numbers, not {self.position}")
        if not -90 <= self.pitch_up_deg <= 90:
            raise InputError(f"camera pitch_up_deg must be from -90 to 90, not {self.pitch_up_deg}")
        if not 0 < self.near < self.far < math.inf:
            raise InputError(f"camera range must have 0 < near < far, not {self.near} and {self.far}")

    @property
    def focal(self) -> float:
        """Focal length, pixels."""
        return self.width / 2 / math.tan(math.radians(self.hfov_deg) / 2)

    def shrunk(self, factor: int) -> "Camera":
        """The same view with `factor` times fewer pixels along each side."""
        return replace(self, width=self.width // factor, height=self.height // factor)

    @property
    def vfov_deg(self) -> float:
        return math.degrees(2 * math.atan(self.height / 2 / self.focal))

    def within_range_of(self, other: "Camera") -> "Camera":
        """The same view, without the returns that `other` would not give."""
        return replace(self, near=max(self.near, other.near), far=min(self.far, other.far))

    def as_seen_by(self, wanted: "Camera") -> "Camera":
        """This camera's mount with `wanted`'s pixels, and as much of `wanted`'s view and range as this one has."""
        tallest = math.degrees(2 * math.atan(self.height / 2 / self.focal * wanted.width / wanted.height))
        hfov_deg = min(wanted.hfov_deg, self.hfov_deg, round(tallest, 3))
        return replace(self.within_range_of(wanted), width=wanted.width, height=wanted.height, hfov_deg=hfov_deg)
