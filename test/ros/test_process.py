import sys

INTERRUPTED_IN_TAKE = """
import signal, rclpy
from std_msgs.msg import Header
from depth_perception.ros.process import run_node

def body(node):
    message, publisher = Header(), node.create_publisher(Header, "own", 1)
    node.create_subscription(Header, "own", lambda _: None, 1)
    node.create_timer(0.05, lambda: publisher.publish(message))
    Header.__init__ = lambda *_: signal.raise_signal(signal.SIGINT)
    rclpy.spin(node.node)

run_node("node", body)
"""


def test_ctrl_c_while_rclpy_builds_a_message_is_a_quiet_end(graph):
    node = graph.run([sys.executable, "-c", INTERRUPTED_IN_TAKE])
    assert (graph.finish(node), node.log.read_text()) == (0, "")
