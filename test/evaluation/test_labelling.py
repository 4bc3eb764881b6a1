import json

import numpy as np
import pytest
from scipy.ndimage import binary_dilation

from depth_perception.errors import PerceptionError
from depth_perception.evaluation.labelling.ground import find_ground
from depth_perception.evaluation.labelling.registration import Registration
from depth_perception.evaluation.labelling.stack import Stacker
from depth_perception.evaluation.sources import open_source
from depth_perception.geometry.poses import from_rotation_vector, pose, transform
from depth_perception.mapping.grids import FREE, OCCUPIED
from depth_perception.recordings.annotation import IGNORED
from depth_perception.recordings.labels import Labels
from depth_perception.simulation.drive import Drive, stamp_ns
from depth_perception.simulation.labels import Label
from depth_perception.simulation.record import record
from depth_perception.simulation.truth import Truth


@pytest.fixture(scope="module")
def sixth(mine_labels):
    return Labels(mine_labels).frame(stamp_ns(0.6))


def test_depth_agrees_with_exact_truth(sixth, mine_bag):
    known = np.isfinite(sixth.depth_m)
    error = np.abs(sixth.depth_m / Truth(mine_bag).frame(6).depth_m - 1)[known]
    assert known.mean() > 0.4
    assert np.median(error) < 0.01
    assert np.mean(error > 0.1) < 0.02
    assert 0.7 < sixth.depth_withheld[known].mean() < 0.8


def test_maps_agree_with_exact_truth(sixth, mine_bag):
    drive = Truth(mine_bag).drive()
    cells = np.argwhere(np.isfinite(sixth.elevation_m))
    x, y = (sixth.elevation_origin_m[:2] + (cells + 0.5) * sixth.cell_m).T
    height_m = sixth.elevation_m[tuple(cells.T)] + sixth.elevation_origin_m[2]
    assert np.mean(np.abs(height_m - drive.ground_height_m(x, y))) < 0.02
    exact = drive.voxels(sixth.voxel_origin_m, sixth.voxel_m, sixth.voxels.shape, 0.6) > 0
    assert binary_dilation(exact)[sixth.voxels >= OCCUPIED].mean() > 0.99
    assert exact[sixth.voxels == FREE].mean() < 0.005
    assert (sixth.voxels[sixth.voxels_withheld == IGNORED] >= OCCUPIED).all()


def test_the_stack_holds_nothing_of_the_lorry_from_other_times(mine_bag, small):
    drive = Truth(mine_bag).drive()
    with open_source(mine_bag, small) as (source, config):
        stack = list(Stacker(source, config))[6]
    corner_m, shape = np.array([30.0, -20, -6]), (100, 80, 32)
    at = [drive.voxels(corner_m, 0.5, shape, time_s) for time_s in (0, 0.3, 0.6, 0.9, 1.1)]
    swept = (np.array(at) == Label.TRUCK).any(axis=0) & ~binary_dilation(at[2] > 0)

    def inside(scans):
        points_m = np.concatenate([scan.rays_in(np.eye(4))[1] for scan in scans])
        cells = np.floor((points_m - corner_m) / 0.5).astype(int)
        return cells[((cells >= 0) & (cells < shape)).all(axis=1)].T

    lorry = np.count_nonzero((at[2] == Label.TRUCK)[tuple(inside([stack.own]))])
    assert lorry > 100
    assert np.count_nonzero(swept[tuple(inside(stack.others))]) < 0.05 * lorry


def test_ground_is_found_over_a_reflection_and_not_on_a_wall():
    down, around = np.meshgrid(
        np.radians(np.arange(3, 25, 0.4)), np.radians(np.arange(-40, 40, 0.2))
    )
    level_m = 2 / np.tan(down)
    mirrored = (np.abs(down - 0.2) < 0.02) & (np.abs(around) < 0.05)
    wall = (level_m > 15) & (around > 0.3)
    level_m = np.where(wall, 15, level_m * np.where(mirrored, 3, 1))
    rays_m = level_m[..., None] * np.stack([np.cos(around), np.sin(around), -np.tan(down)], axis=-1)
    ground = find_ground(rays_m.reshape(-1, 3).astype(np.float32))[0].reshape(down.shape)
    assert not ground[mirrored | wall].any()
    assert ground[~mirrored & ~wall].mean() > 0.95


def test_registration_takes_out_a_jump_of_the_odometry():
    random = np.random.default_rng(0)
    faces = random.uniform(-12, 12, (2, 12_000, 3))
    for axis, place_m in enumerate((14.5, 14.5, -1.5)):
        faces[:, axis::3, axis] = place_m
    jump = pose(from_rotation_vector(np.array([0.003, -0.005, 0.004])), (0.1, -0.05, 0.08))
    registration = Registration()
    registration.add(np.zeros(3), faces[0])
    correction = registration.add(np.zeros(3), transform(jump, faces[1]))
    np.testing.assert_allclose(correction @ jump, np.eye(4), atol=0.002)


def test_labels_are_scored_without_the_rings_that_are_given(mine_labels, sixth, score):
    summary = score(mine_labels).summary
    assert (summary["truth"], summary["frames"]) == ("labels", 12)
    assert summary["occupancy"]["unscenes3d"]["iou"] < summary["occupancy"]["iou"]
    withheld = sixth.annotation((), withheld=True)
    assert np.isfinite(withheld.depth_m).sum() == sixth.depth_withheld.sum()
    with pytest.raises(PerceptionError, match="made with --anchor-every 4"):
        score(mine_labels, anchor_every=8)


def test_labels_of_another_drive_with_the_same_stamps_are_refused(mine_labels, score, tmp_path):
    record(Drive("mine", seed=4, rings=8, width=80, height=50), 1, tmp_path)
    with pytest.raises(PerceptionError, match=r"labels the images of .*, and not these"):
        score(tmp_path, truth=str(mine_labels))


def test_the_export_is_scored_as_a_data_set(mine_labels, score):
    summary = score(mine_labels / "unscenes3d").summary
    assert (summary["truth"], summary["frames"]) == ("data set", 12)
    assert "hold a given return are left out" in summary["problems"][-1]
    assert summary["depth"]["abs_rel"] < 0.1
    assert summary["elevation"]["mae_m"] < 0.15
    assert summary["occupancy"]["iou"] > 0.05


def test_labels_of_format_1_still_open(tmp_path):
    manifest = {"format": 1, "bag": "b", "anchor_every": 4, "class_names": [], "stamps_ns": [5]}
    (tmp_path / "labels.json").write_text(json.dumps(manifest))
    (tmp_path / "frames").mkdir()
    image, grid = np.ones((2, 3), np.float32), np.ones((1, 1, 1), np.uint8)
    np.savez(
        tmp_path / "frames" / "5.npz",
        stamp_ns=5,
        camera=[3, 2, 9, 9, 1, 0.5],
        odom_from_camera=np.eye(4),
        depth_m=image,
        depth_withheld=image > 0,
        depth_classes=image.astype("u1"),
        elevation_origin_m=[0, 0, 2.0],
        cell_m=0.1,
        elevation_m=image,
        elevation_withheld_m=image,
        voxel_origin_m=[0, 0, 0.0],
        voxel_m=0.2,
        voxels=grid,
        voxels_withheld=grid,
    )
    labels = Labels(tmp_path).frame(5)
    assert (labels.camera.width, labels.camera.cy) == (3, 0.5)
    assert labels.annotation((), withheld=False).ground_m[0].tolist() == [0.05, 0.05, 3]
    (tmp_path / "labels.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(PerceptionError, match="format 99, and this release reads up to 1"):
        Labels(tmp_path)


def test_a_real_drive_is_five_times_as_dense(data, label, tmp_path):
    assert label(data / "bags" / "semantickitti", tmp_path).density >= 5
