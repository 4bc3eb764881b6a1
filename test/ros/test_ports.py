from std_msgs.msg import String

from depth_perception.ros import ports


def test_a_backlog_is_taken_in_one_turn_and_in_order_also_after_rejoining(graph, monkeypatch):
    monkeypatch.setattr(ports, "_TURN_S", 60)
    heard, profile, sent = [], ports.qos(200), [String(data=str(n)) for n in range(100)]
    inputs = ports.Ports(graph.lasting)
    inputs.subscribe("/burst", "std_msgs/msg/String", profile, heard.append)
    publisher = graph.lasting.create_publisher(String, "/burst", profile)
    graph.lasting.rejoin()
    graph.wait(publisher.get_subscription_count)
    for message in sent:
        publisher.publish(message)
    graph.wait(lambda: heard)
    assert heard == sent and inputs.received == {"/burst": 100}
