import pytest
import warp as wp
from hypothesis import HealthCheck, settings

import clearnav.world  # noqa: F401 (quietens Warp)
from clearnav.learn.trainer import train
from tests.support import SMALL

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLEARNAV_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", params=[device.alias for device in wp.get_devices()][:2])
def device(request):
    return request.param


@pytest.fixture(scope="session")
def small_run(tmp_path_factory):
    """A finished run. Copy it before changing it."""
    return train(SMALL, tmp_path_factory.mktemp("small") / "run", "cpu")
