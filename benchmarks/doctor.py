"""How often `doctor` notices a camera that is turned against the LiDAR, and how often it errs.

    DEPTH_PERCEPTION_TEST_DATA=DIR python benchmarks/doctor.py [FOLDER TO KEEP SIMULATED BAGS IN]

Each bag is sampled as `doctor` samples it. The camera's pose is then turned by a known rotation.
"""

import os
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial.transform import Rotation

from depth_perception.config import Config
from depth_perception.doctor.commands import inputs_of
from depth_perception.doctor.extrinsic import Fit, Scene, check_alignment
from depth_perception.doctor.recorded import recorded_source
from depth_perception.doctor.survey import Survey
from depth_perception.files import output_folder
from depth_perception.geometry.poses import pose
from depth_perception.simulation.drive import Drive
from depth_perception.simulation.record import record
from depth_perception.tuning import tune_process

FRAMES, FIRST_SEED = 18, 100
DRIVES = {
    "mine": {},
    "mine, no odometry": {},
    "mine, 16 rings": {"rings": 16},
    "mine, Livox": {"lidar": "livox"},
    "mine, dust": {"weather": "dust"},
    "mine, rain": {"weather": "rain"},
    "mine, night": {"weather": "night"},
    "mine, backlight": {"weather": "backlight"},
    "forest, 32 rings": {"rings": 32},
    "forest, Livox": {"lidar": "livox"},
}
SLANTED = np.array([1, -1, 1]) / np.sqrt(3)
TWO_DEG = 2 * np.vstack([np.eye(3), -SLANTED, (0, 0, -1)])  # Roll is the hardest to see.
HARMLESS_DEG, GROSS_DEG = 0.5 * SLANTED, np.array([6, 8, 0])


def bags(folder):
    if data := os.environ.get("DEPTH_PERCEPTION_TEST_DATA"):
        yield from ((bag.name, bag) for bag in sorted(Path(data, "bags").iterdir()) if bag.is_dir())
    for seed, (name, options) in enumerate(DRIVES.items(), FIRST_SEED):
        bag = folder / str(seed)
        if not bag.exists():
            with output_folder(bag) as scratch:
                drive = Drive(name.partition(",")[0], seed=seed, **options)
                record(drive, FRAMES, scratch, odometry="no odometry" not in name)
        yield f"simulated {name}", bag


def sampled_frames(bag):
    with recorded_source(bag, Config()) as source:
        survey = Survey(inputs_of(source, Config()), Config())
        survey.read(source)
    return [frame for frame, _ in survey.scenes["lidar"]]


def turned(frames, turn_deg):
    turn = pose(Rotation.from_rotvec(turn_deg, degrees=True).as_matrix())
    wrong = (replace(frame, odom_from_camera=frame.odom_from_camera @ turn) for frame in frames)
    return check_alignment([Scene.of(frame) for frame in wrong])


def main():
    tune_process()
    print(
        "| Bag | Frames | As calibrated | At 0.5° | At 2°: noticed, cannot tell, passed "
        "| Corrections given; worst error | At 10° |\n" + "|---" * 7 + "|"
    )
    with TemporaryDirectory() as temporary:
        for name, bag in bags(Path(sys.argv[1] if sys.argv[1:] else temporary)):
            frames = sampled_frames(bag)
            found = [(turned(frames, turn), turn) for turn in TWO_DEG]
            fits = Counter(alignment.fit for alignment, _ in found)
            errors = [np.linalg.norm(it.turn_deg - turn) for it, turn in found if it.precise]
            cells = (
                name,
                len(frames),
                turned(frames, np.zeros(3)).fit.value,
                turned(frames, HARMLESS_DEG).fit.value,
                f"{fits[Fit.TURNED]}, {fits[Fit.UNKNOWN]}, {fits[Fit.ALIGNED]}",
                f"{len(errors)}; {max(errors):.1f}°" if errors else 0,
                turned(frames, GROSS_DEG).fit.value,
            )
            print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
