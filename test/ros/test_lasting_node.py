from concurrent.futures import ThreadPoolExecutor
from threading import Event

from std_msgs.msg import String
from std_srvs.srv import Trigger

from depth_perception.ros.ports import qos
from depth_perception.ros.services import offer


def participant(node, topic):
    (publisher,) = node.get_publishers_info_by_topic(topic)
    return bytes(publisher.endpoint_gid[:12])


def test_every_endpoint_works_after_rejoining_as_a_new_participant(graph):
    node, heard = graph.lasting, graph.listen("/beat", "std_msgs/msg/String")
    beat = node.create_publisher(String, "/beat", 1)
    node.create_timer(0.05, lambda: beat.publish(String(data="beat")))
    node.create_publisher(String, "/once", qos(1, latched=True)).publish(String(data="latched"))
    offer(node, "ask", lambda: "answer")
    graph.wait(lambda: heard)
    before = participant(node, "/beat")

    node.rejoin()
    heard.clear()
    late = graph.listen("/once", "std_msgs/msg/String", latched=True)
    reply = graph.probe.create_client(Trigger, "ask").call_async(Trigger.Request())
    graph.wait(lambda: heard and late and reply.done())
    assert (late[0].data, reply.result().message) == ("latched", "answer")
    assert participant(node, "/beat") != before


def test_another_thread_may_publish_meanwhile(graph):
    publisher, done = graph.lasting.create_publisher(String, "/busy", 1), Event()

    def publish():
        count = 0
        while not done.wait(0.001):
            publisher.publish(String())
            count += 1 + publisher.get_subscription_count()
        return count

    with ThreadPoolExecutor(1) as thread:
        published = thread.submit(publish)
        for _ in range(3):
            graph.spin(0.1)
            graph.lasting.rejoin()
        done.set()
    assert published.result()
