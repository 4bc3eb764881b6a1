import shlex
from types import SimpleNamespace

import pytest

from depth_perception.config import Config
from depth_perception.doctor.checkup import check_rig
from depth_perception.doctor.findings import Level
from depth_perception.doctor.recorded import recorded_source


@pytest.fixture
def examine():
    """Of a bag or a Source: the faults, the fixes, the commands' words, all the text, pictures."""

    def of_source(source, config, settings):
        checkup = check_rig(source, config, None, settings)
        found = [finding for section in checkup.sections for finding in section.findings]
        lines = [line.strip() for section in checkup.sections for line in section.lines()]
        return SimpleNamespace(
            faults=[finding.text for finding in found if finding.level is Level.FAULT],
            fixes={name: value for finding in found for name, value in finding.settings.items()},
            commands=[shlex.split(line) for line in lines if line.startswith("ros2 launch")],
            text="\n".join(lines),
            pictures=checkup.pictures,
        )

    def run(what, settings=None):
        config = Config().updated(settings or {})
        if hasattr(what, "stretches"):
            return of_source(what, config, settings or {})
        with recorded_source(what, config) as source:
            return of_source(source, config, settings or {})

    return run
