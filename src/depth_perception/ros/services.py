"""Services that take no arguments, so that a caller cannot choose where anything is written."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.task import Future

from depth_perception.errors import PerceptionError
from depth_perception.ros.lasting_node import LastingNode
from depth_perception.ros.ports import message_class


def offer(node: LastingNode, name: str, act: Callable[[], str]) -> None:
    """What `act` returns, or the failure that it raises, is the reply's message.

    It runs on a thread of its own, so that sensors and speed advice do not wait for a disk.
    """
    thread = ThreadPoolExecutor(1)

    async def answer(_: Any, response: Any) -> Any:
        done = Future()
        thread.submit(act).add_done_callback(done.set_result)
        try:
            response.message, response.success = (await done).result(), True
        except (PerceptionError, OSError) as error:
            response.message = str(error)
        return response

    kind, group = message_class("std_srvs/srv/Trigger"), MutuallyExclusiveCallbackGroup
    node.keep(lambda each: each.create_service(kind, name, answer, callback_group=group()))
