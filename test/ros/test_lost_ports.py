import sys
from pathlib import Path

from ros.shared_memory import PORTS, unlink

from depth_perception.doctor.findings import Section
from depth_perception.doctor.transport import check_transport
from depth_perception.ros.lost_ports import lost_ports

READER = "import rclpy; rclpy.init(); n = rclpy.create_node('n'); print(flush=True); rclpy.spin(n)"


def test_an_unlinked_port_is_lost_unless_all_shared_memory_has_gone_with_it(graph):
    reader = graph.run([sys.executable, "-c", READER])
    graph.wait(reader.log.read_text)
    process = Path(f"/proc/{reader.pid}")
    graph.wait(lambda: not lost_ports(process))

    unlink(reader, PORTS)
    assert lost_ports(process)
    section = Section("DDS")
    check_transport(section)
    assert any(f"process {reader.pid} (python" in line for line in section.lines())

    unlink(reader, "*")
    assert not lost_ports(process)
