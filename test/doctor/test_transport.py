import pytest

from depth_perception.doctor.findings import Section
from depth_perception.doctor.transport import check_transport
from depth_perception.files import share_folder
from depth_perception.ros.isolation import PROFILE_VARIABLE


@pytest.mark.parametrize(
    ("segment", "said"),
    [
        ("67108864", "ok     Fast DDS has 64 MB"),
        ("1048576", "FAULT  Fast DDS has 1.0 MB"),
        ("<", "cannot be read"),
    ],
)
def test_the_size_of_shared_memory_is_read_from_the_profile(monkeypatch, tmp_path, segment, said):
    shipped = (share_folder() / "config" / "fastdds.xml").read_text()
    (tmp_path / "dds.xml").write_text(shipped.replace("67108864", segment))
    monkeypatch.setenv(PROFILE_VARIABLE, str(tmp_path / "dds.xml"))
    monkeypatch.delenv("RMW_IMPLEMENTATION", raising=False)
    section = Section("DDS")
    check_transport(section)
    assert said in list(section.lines())[1]
