import os
from pathlib import Path

import pytest

from depth_perception.simulation.drive import Drive
from depth_perception.simulation.record import record
from depth_perception.tuning import tune_process


def pytest_configure():
    """Tests run side by side, where the idle threads of one would spin on the other's core."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    tune_process()


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings."""
    folder = os.environ.get("DEPTH_PERCEPTION_TEST_DATA")
    if not folder:
        pytest.skip("DEPTH_PERCEPTION_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def mine_bag(tmp_path_factory):
    """Twelve small frames of a simulated mine. Tests must not change it."""
    folder = tmp_path_factory.mktemp("mine_bag")
    record(Drive("mine", seed=3, width=320, height=200), 12, folder)
    return folder
