"""A node's publishers and subscriptions, with a count of what has passed through each."""

from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import PurePosixPath
from threading import Lock
from time import monotonic
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks  # Its own module is another in Humble.
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from depth_perception import NAMESPACE
from depth_perception.errors import PerceptionError
from depth_perception.messages.outputs import Output, available
from depth_perception.messages.typestore import serialize
from depth_perception.sensors import livox

PROGRESS_TOPIC = "evaluation/progress"
END_TOPIC = "evaluation/end"
LOSSLESS = 1000  # A depth of queue that a replay in lock-step never fills.
_TURN_S = 0.05  # Then the timers must have theirs.


def qos(depth: int, *, reliable: bool = True, latched: bool = False) -> QoSProfile:
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


def results_qos(depth: int, *, lock_step: bool) -> QoSProfile:
    """In Fast DDS 2.14 a reliable reader that falls behind on large messages can spin for ever."""
    return qos(LOSSLESS) if lock_step else qos(depth, reliable=False)


def robot_namespace(node: Node) -> PurePosixPath:
    """`-r __ns:=/NAME` leaves no /depth_perception below the robot's."""
    namespace = PurePosixPath(node.get_namespace())
    return namespace.parent if namespace.name == NAMESPACE else namespace


def message_class(name: str) -> Any:
    """From a name such as "sensor_msgs/msg/Image"."""
    module, _, kind = name.replace("/", ".").rpartition(".")
    try:
        return getattr(import_module(module), kind)
    except ImportError:
        raise PerceptionError(f"{name} is not installed; source the package that has it") from None


def _waiting(reader: Any) -> Iterator[Any]:
    """rclpy takes one message a turn, so on a busy computer the faster topics fall behind."""
    until_s = monotonic() + _TURN_S
    while monotonic() < until_s:
        with reader.handle:
            taken = reader.handle.take_message(reader.msg_type, reader.raw)
        if taken is None:
            return
        yield taken[0]


class _Unwatched(ReentrantCallbackGroup):  # type: ignore[misc]
    def can_execute(self, entity: object) -> bool:
        return False


class Ports:
    """`sent` and `received` go by the topics' full names."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}
        self._unread: dict[Output, object] = {}
        self._lock = Lock()
        self._sending: dict[Output, Lock] = {}
        self.sent: dict[str, int] = {}
        self.received: dict[str, int] = {}

    def readers(self) -> dict[str, int]:
        return {p.topic_name: p.get_subscription_count() for p in self._publishers.values()}

    def subscribe(
        self,
        topic: str,
        kind: str,
        profile: QoSProfile,
        callback: Callable[[Any], None],
        *,
        wakes: bool = True,
    ) -> Callable[[], None]:
        """Unless it `wakes` the executor, messages wait for a call of what this returns.

        Livox's messages come as CDR.
        """
        name = self._node.resolve_topic_name(topic)

        def receive(message: Any) -> None:
            callback(message)
            self.received[name] += 1  # Only now: the work that it causes has begun.

        def wake(message: Any) -> None:
            receive(message)
            collect()

        def collect() -> None:
            reader = next(each for each in self._node.subscriptions if each.callback is wake)
            for message in _waiting(reader):
                receive(message)

        options = {"raw": kind in livox.TYPES, "callback_group": None if wakes else _Unwatched()}
        self._node.create_subscription(message_class(kind), topic, wake, profile, **options)
        self.received[name] = 0
        return collect

    def advertise(self, topic: str, kind: str, profile: QoSProfile) -> None:
        # rclpy would poll two events of each publisher for every message that the node receives.
        no_events = PublisherEventCallbacks(use_default_callbacks=False)
        self._publishers[topic] = self._node.create_publisher(
            message_class(kind), topic, profile, event_callbacks=no_events
        )
        self.sent[self._publishers[topic].topic_name] = 0

    def send(self, topic: str, cdr: bytes) -> None:
        publisher = self._publishers[topic]
        with self._lock:
            self.sent[publisher.topic_name] += 1
        publisher.publish(cdr)

    def advertise_results(self, *kinds: type, lossless: bool) -> None:
        for output in (output for kind in kinds for output in available(kind)):
            self._sending[output] = Lock()
            depth = 1 if output.latched else 2
            # A burst of maps must not be kept for late readers: each is megabytes.
            depth = (16 if output.latched else LOSSLESS) if lossless else depth
            self.advertise(output.topic, output.type, qos(depth, latched=output.latched))

    def publish(self, result: object) -> None:
        """Encode a result for those of its topics that somebody reads."""
        for output in available(type(result)):
            with self._sending[output]:
                self._publish(output, result)

    def serve_late_readers(self) -> None:
        """A reader who comes after the last map still gets it."""
        for output in list(self._unread):
            with self._sending[output]:  # Or a newer map could go out first.
                if result := self._unread.get(output):
                    self._publish(output, result)

    def _publish(self, output: Output, result: object) -> None:
        if self._publishers[output.topic].get_subscription_count():
            self._unread.pop(output, None)
            if message := output.encode(result):
                self.send(output.topic, serialize(message))
        elif output.latched:
            self._unread[output] = result
