import numpy as np
import pytest

from depth_perception.sensors.silence import Silence


def alarms_s(heard_s, asked_s):
    """When the topic is reported."""
    silence, found = Silence(), []
    silence.expect("/a", 0)
    for time_s, asks in sorted([*((t, False) for t in heard_s), *((t, True) for t in asked_s)]):
        if not asks:
            silence.heard("/a", time_s)
        elif "/a" in silence.overdue(time_s):
            found.append(time_s)
    return found


@pytest.mark.parametrize(("rate_hz", "within_s"), [(200, 0.65), (10, 0.65), (2, 1), (1, 1.8)])
def test_a_topic_is_named_soon_after_it_stops_and_only_until_it_returns(rate_hz, within_s):
    heard_s = np.r_[np.arange(0, 10.001, 1 / rate_hz), np.arange(15, 20.001, 1 / rate_hz)]
    found_s = alarms_s(heard_s, np.arange(0.05, 25, 0.1))
    first, second = ([t for t in found_s if low < t < low + 10] for low in (5, 15))
    assert found_s == first + second
    assert 10.5 < first[0] < 10 + within_s
    assert 20.5 < second[0] < 20 + within_s


def test_a_topic_that_never_speaks_is_named():
    assert alarms_s([], np.arange(0.05, 4, 0.1))[0] == pytest.approx(2.55)


def test_a_listener_that_was_held_up_blames_no_topic():
    assert not alarms_s([0.1, 0.2, 0.3, 2.01], [0.25, 0.35, 2.0, 2.1])
