import numpy as np
import pytest

from depth_perception.config import Config
from depth_perception.geometry.transforms import SECOND_NS, Transform
from depth_perception.sensors.clocks import CLOCK_GAP, Clocks
from depth_perception.sensors.motion import Imu
from depth_perception.sensors.problems import Problems


def is_named(times_s):
    """The times are those of a pose and of an IMU's reading, which arrive in turn."""
    problems = Problems(quiet=True)
    clocks = Clocks(Config(), problems)
    for pose_s, imu_s in times_s:
        link = Transform(round((100 + pose_s) * SECOND_NS), "odom", "base_link", np.eye(4))
        for sample in (link, Imu(round((100 + imu_s) * SECOND_NS), "imu", np.ones(3), None)):
            clocks.strays([sample], ("tf", "base_link"))
    return CLOCK_GAP in problems.counts


def test_queues_that_drain_after_a_stall_are_no_clock_gap():
    """Each holds 200 messages: four seconds of poses, and one of the IMU."""
    assert not is_named([(0, 0), *((1 + n / 50, 4 + n / 200) for n in range(200))])


@pytest.mark.parametrize(
    ("pose_rate", "imu_rate", "within_s"), [(1, 1, 0.4), (0.3, 1, 2.2), (0, 1, 2.2), (1, 0, 2.2)]
)
def test_another_clock_is_named_at_whatever_rate_it_runs(pose_rate, imu_rate, within_s):
    assert is_named((pose_rate * t, 30 + imu_rate * t) for t in np.arange(0, within_s, 0.02))
