from dataclasses import replace

from mapping.yard import Yard

from depth_perception.ros.advice_timer import AdviceTimer


def test_maps_that_come_ever_later_stay_stale_and_are_withheld_from_nav2(graph):
    yard, advice = Yard().drive(6, 1.0), []
    timer = AdviceTimer(graph.probe, yard.pipeline, advice.append)

    def is_current(late_s):
        stamp_ns = graph.probe.get_clock().now().nanoseconds - round(late_s * 1e9)
        hazards = replace(yard.hazards, stamp_ns=stamp_ns, fresh_ns=stamp_ns)
        timer.put(hazards)
        return timer.aged(hazards).current

    assert is_current(0)
    assert not any(is_current(tenths / 10) for tenths in range(10, 700))
    graph.wait(lambda: advice)
    assert advice[0].reason == "stale" and "after their stamp" in timer.fault
    assert is_current(0)
