import pytest
from std_msgs.msg import String

from depth_perception.errors import PerceptionError
from depth_perception.ros import heartbeat


def test_a_node_that_hears_none_of_those_in_the_graph_ends(graph, monkeypatch):
    now_s = 0
    monkeypatch.setattr(heartbeat, "monotonic", lambda: now_s)
    own = heartbeat.Heartbeat(graph.probe, ["occupancy"])
    now_s = 100
    own.check_hearing()  # It is alone.

    other = graph.probe.create_publisher(String, "heartbeat", 1)
    graph.wait(other.get_subscription_count)
    now_s = 120
    other.publish(String(data="depth_node"))
    graph.spin(0.2)
    now_s = 140
    own.check_hearing()
    assert own.beat() == ["depth_node has been silent for 20.0 s"]
    now_s = 151
    with pytest.raises(PerceptionError, match="none has been heard for 30 s"):
        own.check_hearing()
