import json

import cv2
import numpy as np
import pytest
from pytest import approx

from depth_perception.config import Config
from depth_perception.errors import PerceptionError
from depth_perception.geometry.poses import transform
from depth_perception.mapping.grids import FREE, OCCUPIED
from depth_perception.recordings.annotation import IGNORED
from depth_perception.recordings.datasets.dataset import find_dataset
from depth_perception.recordings.frame_files import FrameFiles
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.rig import Rig

RED = np.full((8, 8, 3), (0, 0, 255), np.uint8)
TO_CAMERA = "0 -1 0 0 0 0 -1 0 1 0 0 0"


def write(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content)
        elif path.suffix == ".npy":
            np.save(path, content)
        elif path.suffix == ".bin":
            content.astype("<f4").tofile(path)
        else:
            cv2.imwrite(str(path), content)


def opened(path):
    """The data set, and each frame as the rig places it, with its annotation."""
    dataset, problems, frames = find_dataset(path, Config()), Problems(quiet=True), []
    rig = Rig(dataset.pinned(Config()), problems)
    for record in [*dataset.records(problems), None]:
        for sample in record.samples if record else [None]:
            frames += [item for item in rig.add(sample) if isinstance(item, Frame)]
    loads = [dataset.shots[frame.picture.stamp_ns][1].annotation for frame in frames]
    return dataset, frames, [load and load() for load in loads]


def image_of(value, sky, kind):
    values = np.full((8, 8), value, kind)
    values[0] = sky
    return values


def synthia(depth_m):
    units = np.rint(depth_m / 1000 * (2**24 - 1)).astype(int)
    return np.dstack([units >> 16, (units >> 8) & 255, units & 255]).astype(np.uint8)


RENDERED = {
    "TartanAir": (
        4,
        {
            "P0/image_left/000003_left.png": RED,
            "P0/depth_left/000003_left_depth.npy": image_of(12.5, 1e4, "f4"),
        },
    ),
    "TartanAir V2": (
        4,
        {
            "image_lcam_front/000003_lcam_front.png": RED,
            "depth_lcam_front/000003_lcam_front_depth.png": image_of(12.5, 1e4, "<f4")[
                ..., None
            ].view("u1"),
        },
    ),
    "Virtual KITTI": (
        8 * 725.0087 / 1242,
        {
            "vkitti_1.3.1_rgb/0001/fog/00003.png": RED,
            "vkitti_1.3.1_depthgt/0001/fog/00003.png": image_of(1250, 65535, "u2"),
        },
    ),
    "Virtual KITTI 2": (
        8 * 725.0087 / 1242,
        {
            "vkitti_2.0.3_rgb/Scene01/fog/frames/rgb/Camera_0/rgb_00003.jpg": RED,
            "vkitti_2.0.3_depth/Scene01/fog/frames/depth/Camera_0/depth_00003.png": image_of(
                1250, 65535, "u2"
            ),
        },
    ),
    "SYNTHIA-SF": (
        8 * 847.63 / 1920,
        {
            "SEQ1/RGBLeft/0000003.png": RED,
            "SEQ1/DepthLeft/0000003.png": synthia(image_of(12.5, 1000, "f8")),
        },
    ),
}


@pytest.mark.parametrize("name", RENDERED)
def test_rendered_sets(tmp_path, name):
    focal_px, files = RENDERED[name]
    write(tmp_path, files)
    dataset, (frame,), (truth,) = opened(tmp_path)
    assert name.startswith(dataset.kind)
    assert frame.lens.ideal.fx == approx(focal_px, rel=1e-5)
    assert frame.picture.rgb()[4, 4].tolist() == approx([255, 0, 0], abs=2)
    np.testing.assert_allclose(truth.depth_m, image_of(12.5, np.inf, "f4"), rtol=1e-5)


def test_mid_air_stores_range_and_each_flight_starts_afresh(tmp_path):
    v, u = np.indices((8, 8)) - 4
    range_m = (10 * np.sqrt(16 + u**2 + v**2) / 4).astype(np.float16)
    for flight in ("trajectory_0000", "trajectory_0001"):
        write(
            tmp_path / "Kite_training" / "sunny",
            {
                f"color_left/{flight}/000000.JPEG": RED,
                f"depth/{flight}/000000.PNG": range_m.view("u2"),
            },
        )
    dataset, frames, truths = opened(tmp_path)
    assert truths[1].depth_m == approx(np.full((8, 8), 10), rel=1e-3)
    assert frames[1].picture.stamp_ns < frames[0].picture.stamp_ns - 10**10
    write(tmp_path, {f"saved/sunny/trajectory_000{n}/000000.npy": RED for n in (0, 1)})
    (found,) = FrameFiles(tmp_path / "saved", (".npy",)).find(
        dataset.names(frames[1].picture.stamp_ns)
    )
    assert found.parent.name == "trajectory_0001"


def test_tartanair_poses_become_z_up(tmp_path):
    """It flies 2 m north, 3 m east and 1 m up, and faces east."""
    write(
        tmp_path,
        RENDERED["TartanAir"][1] | {"P0/pose_left.txt": "2 3 -1 0 0 0.70711 0.70711\n" * 4},
    )
    pose = opened(tmp_path)[1][0].odom_from_camera
    np.testing.assert_allclose(pose[:3, 1:], [[0, 0, 2], [0, -1, -3], [-1, 0, 1]], atol=1e-4)


def test_a_plain_folder_states_its_camera_and_unit(tmp_path):
    write(
        tmp_path,
        {"images/a.jpg": RED, "images/._a.jpg": "x", "depth/a.png": image_of(2500, 0, "u2")},
    )
    with pytest.raises(PerceptionError, match=r"needs a dataset\.yaml"):
        opened(tmp_path)
    write(tmp_path, {"dataset.yaml": "fx: 9"})
    with pytest.raises(PerceptionError, match="state their units_per_m"):
        opened(tmp_path)
    write(
        tmp_path,
        {"dataset.yaml": "{fx: 9, units_per_m: 1000}", "images/b.jpg": "cut", "depth/b.png": RED},
    )
    _, (frame,), (truth,) = opened(tmp_path)
    assert (frame.lens.ideal.fy, frame.lens.ideal.cx) == (9, 3.5)
    np.testing.assert_array_equal(truth.depth_m, image_of(2.5, np.nan, "f4"))
    (tmp_path / "depth" / "a.png").unlink()
    np.save(tmp_path / "depth" / "a.npy", image_of(2500, 0, "f4"))
    with pytest.raises(PerceptionError, match="floats, which must be in metres"):
        opened(tmp_path)


def test_unscenes3d(tmp_path):
    elevation = np.zeros((204, 217), np.uint16)
    elevation[0, 0] = 3 * 256  # Far, left, and 2 m below the LiDAR
    stem = "1689903584.278848"
    calibration = "P2: 4 0 4 0 0 4 4 0 0 0 1 0\nR0_rect: 1 0 0 0 1 0 0 0 1\n"
    calibration += f"Tr_velo_to_cam: {TO_CAMERA}\nTr_velo_to_imu: 1 0 0 1 0 1 0 0 0 0 1 2\n"
    write(
        tmp_path,
        {
            f"images/{stem}.jpg": RED,
            "images/1689903584.378848.jpg": RED,
            f"clouds/{stem}.bin": np.array([[10, 1, -2, 0.5]]),
            f"calibs/{stem}.txt": calibration,
            f"depths/{stem}.png": image_of(512, 0, "u2"),
            f"elevation/{stem}.png": elevation,
            f"occ/{stem}.npy": np.array([[10.0, 128, 0, 2], [0, 0, 0, 0]]),
            f"vehicle_infos/{stem}.txt": f"{stem} 100 0 0 0 0 0 1\n{stem} 0 0 0 0 0 0",
            "imagesets/scene_info.json": json.dumps(
                {"clip_00000": {"samples": [stem], "sweeps": []}}
            ),
        },
    )
    _, (frame,), (truth,) = opened(tmp_path)
    assert frame.lidar_points_m()[0] == approx([-1, 2, 10])
    assert frame.odom_from_camera[:3, 3] == approx([101, 0, 2])
    assert truth.depth_m[1, 0] == 2
    assert truth.ground_m == approx(np.array([[-10.77, 2, 45.35]]))
    voxels = truth.voxels
    assert voxels.class_names[voxels.codes[10, 128, 0] - OCCUPIED] == "truck"
    assert voxels.codes[0, 0, :2].tolist() == [IGNORED, FREE]
    corner_m = transform(voxels.camera_from_grid, np.array([[10, 128, 0]]) * voxels.voxel_m)
    assert corner_m[0] == approx([0, 4, 3])


def test_kitti_depth_finds_the_raw_drive_beside_it(tmp_path):
    day, drive = "raw/2011_09_26", "2011_09_26_drive_0001_sync"
    truth = f"depth/val/{drive}/proj_depth/groundtruth/image_02/0000000005.png"
    write(tmp_path, {truth: image_of(2560, 0, "u2")})
    with pytest.raises(PerceptionError, match=f"needs the raw drive 2011_09_26/{drive}"):
        opened(tmp_path / "depth")
    azimuth_rad = np.tile(np.arange(0.1, 6.2, 0.1), 3)
    sweep = np.stack([10 * np.cos(azimuth_rad), 10 * np.sin(azimuth_rad), *np.zeros((2, 183))], 1)
    write(
        tmp_path / day,
        {
            "calib_cam_to_cam.txt": "calib_time: 9:1\nP_rect_02: 4 0 4 2 0 4 4 0 0 0 1 0\n"
            "R_rect_00: 1 0 0 0 1 0 0 0 1",
            "calib_velo_to_cam.txt": "R: 0 -1 0 0 0 -1 1 0 0\nT: 0 0 -1",
            "calib_imu_to_velo.txt": "R: 1 0 0 0 1 0 0 0 1\nT: 0 0 -0.8",
            f"{drive}/image_02/data/0000000005.png": RED,
            f"{drive}/velodyne_points/data/0000000005.bin": sweep,
        },
    )
    dataset, (frame,), (truth,) = opened(tmp_path / "depth")
    assert (dataset.kind, truth.depth_m[1, 1]) == ("KITTI depth", 10)
    assert np.bincount(frame.lidar.sweep.ring).tolist() == [61] * 3
    expected_m = [0.5 - sweep[0, 1], 0, sweep[0, 0] - 1]
    assert frame.lidar_points_m()[0] == approx(expected_m, abs=1e-5)
    assert opened(tmp_path / "raw")[2] == [None]


def test_kitti_selection(tmp_path):
    name = "2011_09_26_drive_0002_sync_{}_0000000005_image_02"
    sparse = np.zeros((8, 8), np.uint16)
    sparse[6, 2] = 2560
    write(
        tmp_path,
        {
            f"image/{name.format('image')}.png": RED,
            f"intrinsics/{name.format('image')}.txt": "4 0 4 0 4 4 0 0 1",
            f"velodyne_raw/{name.format('velodyne_raw')}.png": sparse,
            f"groundtruth_depth/{name.format('groundtruth_depth')}.png": image_of(2560, 0, "u2"),
        },
    )
    _, (frame,), (truth,) = opened(tmp_path)
    assert frame.lidar_points_m()[0] == approx([-5, 5, 10])
    assert truth.depth_m[6, 2] == 10


def test_real_kitti_has_64_rings_that_lie_on_the_benchmarks_truth(data):
    _, frames, truths = opened(data / "datasets" / "kitti_depth")
    for frame, truth in zip(frames, truths, strict=True):
        assert len(np.unique(frame.lidar.sweep.ring)) == 64
        x, y, z = frame.lidar_points_m().T
        u, v = np.rint(frame.lens.ideal.matrix[:2] @ [x / z, y / z, z / z]).astype(int)
        seen = (z > 1) & (u >= 0) & (u < 1242) & (v >= 0) & (v < 375)
        assert np.nanmedian(np.abs(truth.depth_m[v[seen], u[seen]] / z[seen] - 1)) < 0.005


def test_real_kitti_poses_and_real_tartanair(data):
    _, frames, _ = opened(data / "datasets" / "kitti_raw")
    step = np.linalg.inv(frames[-2].odom_from_camera) @ frames[-1].odom_from_camera
    assert step[:3, 3] == approx([0, 0, 1.1], abs=0.1)
    _, frames, truths = opened(data / "datasets" / "tartanair2_P000")
    assert (len(frames), frames[0].lens.ideal.fx) == (4, 320)
    assert 1 < np.median(truths[0].depth_m) < 50
