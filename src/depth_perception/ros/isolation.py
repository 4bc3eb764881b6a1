"""Keeping a replay away from any live robot."""

import os
import random
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from depth_perception.errors import PerceptionError
from depth_perception.files import share_folder

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
_RARELY_USED_DOMAINS = range(215, 232)  # Their ports lie above Linux's ephemeral ones.
_CLAIM_OFFSET = 5  # Among a domain's ports, one that RTPS leaves unused.
_REACHING_OUT = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "CYCLONEDDS_URI")


@contextmanager
def private_environment() -> Iterator[dict[str, str]]:
    """Variables that put a ROS process on localhost, in a domain that nothing else is using.

    The block holds a claim on it, since a domain looks unused until its first node is up.
    """
    own = os.environ.get("ROS_DOMAIN_ID")
    for domain in random.sample(_RARELY_USED_DOMAINS, len(_RARELY_USED_DOMAINS)):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as claim:
            if str(domain) != own and _binds(claim, domain, _CLAIM_OFFSET) and _is_unused(domain):
                yield _variables(domain)
                return
    raise PerceptionError("ROS domains 215 to 231 are all in use; end another replay first")


def _variables(domain: int) -> dict[str, str]:
    profile = str(share_folder() / "config" / "fastdds_localhost.xml")
    return {
        **{name: "" for name in _REACHING_OUT if name in os.environ},
        "ROS_DOMAIN_ID": str(domain),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        # Humble reads only this one. Later distributions warn of it.
        **({"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}),
        PROFILE_VARIABLE: profile,
        "FASTDDS_DEFAULT_PROFILES_FILE": profile,
    }


def is_local(environment: Mapping[str, str]) -> bool:
    if any(environment.get(name) for name in _REACHING_OUT):
        return False
    by_range = environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
    humble = environment.get("ROS_DISTRO") == "humble"
    return environment.get("ROS_LOCALHOST_ONLY") == "1" or (by_range and not humble)


def _is_unused(domain: int) -> bool:
    """By the discovery ports that RTPS gives a domain and its first participants."""
    for offset in (0, *range(10, 40, 2)):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            if not _binds(probe, domain, offset):
                return False
    return True


def _binds(endpoint: socket.socket, domain: int, offset: int) -> bool:
    try:
        endpoint.bind(("127.0.0.1", 7400 + 250 * domain + offset))
    except OSError:
        return False
    return True
