import socket

import pytest

from depth_perception.ros.isolation import is_local, private_environment


def choose():
    with private_environment() as environment:
        return environment


def test_the_private_domain_is_neither_the_users_nor_one_in_use(monkeypatch):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as participant:
        with private_environment() as environment:
            taken = int(environment["ROS_DOMAIN_ID"])
            participant.bind(("127.0.0.1", 7410 + 250 * taken))
        own = "215" if taken != 215 else "216"
        monkeypatch.setenv("ROS_DOMAIN_ID", own)
        monkeypatch.setenv("ROS_STATIC_PEERS", "robot")
        environments = [choose() for _ in range(100)]
    assert not {own, str(taken), "0"} & {chosen["ROS_DOMAIN_ID"] for chosen in environments}
    assert environments[0]["ROS_STATIC_PEERS"] == ""
    assert is_local(environments[0])


def test_a_domain_is_not_given_twice_before_its_first_node_is_up():
    with private_environment() as first:
        assert first["ROS_DOMAIN_ID"] not in {choose()["ROS_DOMAIN_ID"] for _ in range(200)}


def test_humble_gets_the_variable_that_it_reads(monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "humble")
    assert choose()["ROS_LOCALHOST_ONLY"] == "1"


@pytest.mark.parametrize(
    "environment",
    [
        {},
        {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"},
        {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DISTRO": "humble"},
        {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "robot"},
    ],
)
def test_what_can_reach_another_host_is_not_local(environment):
    assert not is_local(environment)
