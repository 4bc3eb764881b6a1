"""Whether DDS has room for whole images and sweeps, and reaches every process."""

import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from depth_perception.doctor.findings import Section, size_text
from depth_perception.files import share_folder
from depth_perception.ros.isolation import PROFILE_VARIABLE
from depth_perception.ros.lost_ports import lost_ports

_SHARED_MEMORY = Path("/dev/shm")
_RECEIVE_BUFFER = Path("/proc/sys/net/core/rmem_max")
DEFAULT_SEGMENT_BYTES = 512 * 2**10
_LARGE_IMAGE_BYTES = 1920 * 1200 * 3
_PROCESSES = 3  # A camera's driver, a LiDAR's and the node: each makes a segment of its own.


def profile_fix() -> str:
    profile = shlex.quote(str(share_folder() / "config" / "fastdds.xml"))
    return f"where the sensors' drivers start, export {PROFILE_VARIABLE}={profile}"


def check_transport(section: Section) -> None:
    middleware = os.environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp"
    if "fastrtps" in middleware:
        _shared_memory(section)
        _deaf_processes(section)
    elif (buffer := int(_RECEIVE_BUFFER.read_text())) < _LARGE_IMAGE_BYTES:
        section.note(
            f"{middleware} has receive buffers of {size_text(buffer)}, less than a large image",
            "sudo sysctl -w net.core.rmem_max=67108864",
        )
    else:
        section.ok(f"{middleware} may have receive buffers of {size_text(buffer)}")


def _shared_memory(section: Section) -> None:
    given = os.environ.get(PROFILE_VARIABLE) or os.environ.get("FASTDDS_DEFAULT_PROFILES_FILE")
    profile = Path(given or share_folder() / "config" / "fastdds.xml")
    try:
        sizes = ElementTree.parse(profile).iterfind(".//{*}segment_size")
        segment = max((int(size.text or 0) for size in sizes), default=DEFAULT_SEGMENT_BYTES)
    except (OSError, ValueError, ElementTree.ParseError) as error:
        section.fault(f"the Fast DDS profile {profile} cannot be read: {error}", profile_fix())
        return
    has = f"Fast DDS has {size_text(segment)} of shared memory"
    if segment < 2 * _LARGE_IMAGE_BYTES:
        section.fault(f"{has} by {profile}, and will lose large images", profile_fix())
    elif given:
        section.ok(f"{has}, by {profile}")
    else:
        default = size_text(DEFAULT_SEGMENT_BYTES)
        section.note(
            f"{has} in the nodes, but {default} in a driver that starts from this shell, "
            "which loses most large images",
            profile_fix(),
        )
    free = shutil.disk_usage(_SHARED_MEMORY).free if _SHARED_MEMORY.is_dir() else 0
    if free < _PROCESSES * segment:
        report = section.fault if free <= segment else section.note
        report(
            f"{_SHARED_MEMORY} has {size_text(free)} free; each process takes {size_text(segment)}",
            "start the container with --ipc=host or --shm-size=1g; "
            "`fastdds shm clean` removes what killed processes left",
        )


def _deaf_processes(section: Section) -> None:
    """A note, because the process may have nothing to do with this rig."""
    for process in Path("/proc").glob("[0-9]*"):
        if lost_ports(process):
            with suppress(OSError):  # It has just ended.
                name = (process / "comm").read_text(errors="replace").strip()
                section.note(
                    f"process {process.name} ({name}) has lost a shared-memory port, "
                    "and may hear nothing from this host",
                    "restart it",
                )
