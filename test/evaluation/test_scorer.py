import json
import pickle
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pytest import approx

from depth_perception.errors import PerceptionError
from depth_perception.evaluation.depth_scores import DepthScores, Estimate
from depth_perception.evaluation.map_scores import Moments
from depth_perception.evaluation.metrics.series import FrameTable
from depth_perception.evaluation.references import References
from depth_perception.evaluation.scorer import Scorer
from depth_perception.evaluation.sources import open_source, played
from depth_perception.geometry.lens import Lens
from depth_perception.geometry.poses import pose
from depth_perception.geometry.transforms import Transform
from depth_perception.mapping.grids import OCCUPIED
from depth_perception.pipeline import Pipeline
from depth_perception.recordings.annotation import IGNORED, Voxels
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.problems import Problems
from depth_perception.simulation.truth import Truth


def save_depths(bag, folder, change):
    truth = Truth(bag)
    for number in range(truth.frames):
        np.save(folder / f"{number:06d}.npy", change(number, truth.frame(number).depth_m))
    return str(folder)


def test_a_result_has_every_part(mine_score):
    summary = mine_score.summary
    assert (summary["frames"], summary["problems"], summary["network"]) == (12, [], None)
    assert summary["depth"]["abs_rel"] < 0.05
    assert 0 < summary["depth"]["margin_95"]["abs_rel"] < 0.02
    assert (summary["protocol"], summary["depth"]["alignment"]) == ("ours", "none")
    assert summary["elevation"]["maps"] == summary["occupancy"]["maps"] == 3
    assert summary["elevation"]["rmse_m"] < 0.15
    assert summary["occupancy"]["precision"] > 0.8
    assert set(summary["occupancy"]["by_class"]) == {"ground", "obstacle"}
    stages = {"sensing_s", "network_s", "fusion_s", "elevation_s", "occupancy_s", "latency_s"}
    assert stages | {"rate_hz", "peak_memory_mb"} <= set(summary["timing"])
    assert summary["timing"]["dropped_frames"] == 0


def test_no_given_return_is_truth(mine_bag, small):
    """The given rings are lifted by 3 m, into thin air, and no truth may follow them."""
    references = []
    with open_source(mine_bag, small) as (source, config):
        truths = References(source, config)
        for record in played(source, Problems()):
            if record and isinstance(sweep := record.samples[0], Sweep):
                lifted = sweep.points_m + (sweep.ring % 4 == 2)[:, None] * np.float32([0, 0, 3])
                record = replace(record, samples=[replace(sweep, points_m=lifted)])
            given, done = truths.add(record)
            assert all((each.ring % 4 == 2).all() for each in given if isinstance(each, Sweep))
            references += done
    reference, exact = references[10], Truth(mine_bag)
    frame, drive = exact.frame(10), exact.drive()
    points = reference.pixels(drive.camera, 80).points
    assert (
        np.mean(np.abs(points.depth_m / frame.depth_m[points.row, points.column] - 1) > 0.2) < 0.01
    )
    x, y, z = frame.odom_from_camera[:3] @ np.pad(
        reference.ground_m().T, ((0, 1), (0, 0)), constant_values=1
    )
    assert np.mean(np.abs(z - drive.ground_height_m(x, y)) > 1) < 0.01
    maps = exact.maps(10)
    camera_from_grid = np.linalg.inv(frame.odom_from_camera) @ pose(np.eye(3), maps.origin_m)
    codes = reference.voxels(Voxels(camera_from_grid, maps.voxel_m, maps.voxels, ())).codes
    assert np.mean(maps.voxels[(codes >= OCCUPIED) & (codes != IGNORED)] > 0) > 0.95
    assert np.mean(maps.voxels[codes == IGNORED] > 0) < 0.2


def test_maps_are_scored_in_the_frame_of_the_pipelines_own_odometry(mine_bag, mine_score, small):
    """The pipeline alone gets poses that are turned by a right angle and 100 m lower."""
    moved = pose([[0, -1, 0], [1, 0, 0], [0, 0, 1]], (500, -20, -100))
    with open_source(mine_bag, small) as (source, config):
        scorer, pipeline = Scorer(source, config), Pipeline(source.pinned(config))
        pipeline.load_model(has_lidar=True)
        for record in played(source, Problems()):
            for sample in scorer.withhold(record) if record else [*scorer.withhold(None), None]:
                if isinstance(sample, Transform) and not sample.static:
                    sample = replace(sample, parent_from_child=moved @ sample.parent_from_child)
                for result in pipeline.process(sample):
                    scorer.add(result)
        scorer.end()
        summary = scorer.score([]).summary
    for group, name in (("elevation", "mae_m"), ("elevation", "coverage"), ("occupancy", "iou")):
        assert summary[group][name] == approx(mine_score.summary[group][name], rel=0.1)


def test_exact_truth_gives_classes_edges_and_both_manners(mine_bag, score):
    summary = score(mine_bag, truth="exact").summary
    assert summary["elevation"]["mae_m"] < 0.1
    assert summary["occupancy"]["iou"] > summary["occupancy"]["unscenes3d"]["iou"] > 0.2
    assert {"road", "truck"} <= set(summary["depth"]["by_class"])
    assert 0 < summary["depth"]["boundary_accuracy_px"] < 10


def test_both_schedules_of_maps_give_the_same_moment():
    def picked(*published):
        moments = Moments()
        moments.wanted_ns = [20, 45]
        for stamp_ns, name in published:
            moments.add(SimpleNamespace(stamp_ns=stamp_ns, name=name))
        moments.add(None)
        return {stamp_ns: grid.name for stamp_ns, grid in moments.picked.items()}

    nodes = picked((15, "sweep"), (20, "a"), (50, "sweep"), (50, "b"), (60, "sweep"))
    assert nodes == picked((20, "a"), (50, "b"), (60, "sweep")) == {20: "a", 45: "b"}


def test_saved_depth_with_a_known_error_and_flicker(mine_bag, score, tmp_path):
    folder = save_depths(mine_bag, tmp_path, lambda n, depth_m: depth_m * (1.2 if n % 2 else 1))
    depth = score(mine_bag, predictions=folder, truth="exact").summary["depth"]
    assert (depth["abs_rel"], depth["usable"], depth["coverage"]) == approx((0.1, 0.5, 1), abs=1e-4)
    assert depth["scale_flicker"] == approx(np.log(1.2), abs=1e-4)
    assert depth["flicker"] == approx(np.log(1.2), abs=0.005)
    forest = score(mine_bag, predictions=folder, truth="exact", protocol="forest").summary
    assert (forest["protocol"], forest["depth"]["alignment"]) == ("forest", "median")
    assert forest["depth"]["abs_rel"] < 1e-5
    assert forest["depth"]["boundary_completeness_px"] < 0.1


def test_saved_depth_as_png_by_stamp_with_classes_from_images(mine_bag, score, tmp_path):
    for name in ("depth", "classes"):
        (tmp_path / name).mkdir()
    for frame in map(Truth(mine_bag).frame, (3, 4)):
        units = np.where(frame.depth_m < 200, frame.depth_m * 256, 0).round().astype(np.uint16)
        cv2.imwrite(str(tmp_path / "depth" / f"{frame.stamp_ns}.png"), units)
        road = (frame.labels == 4) * np.uint8(40)
        cv2.imwrite(str(tmp_path / "classes" / f"{frame.stamp_ns / 1e9:.6f}.png"), road)
    folders = {"predictions": str(tmp_path / "depth"), "class_files": str(tmp_path / "classes")}
    summary = score(mine_bag, **folders).summary
    assert summary["frames"] == 2
    assert summary["problems"][0].startswith("frame without a prediction (10x)")
    assert list(summary["depth"]["by_class"]) == ["road"]
    assert summary["depth"]["by_class"]["road"]["abs_rel"] < 0.01


@pytest.mark.parametrize("form", ["rows", "grid", "pickle"])
def test_saved_occupancy_on_unscenes3d(mine_labels, score, tmp_path, form):
    """Its own labels, less the obstacles, in the forms that methods save."""
    for number, path in enumerate(sorted((mine_labels / "unscenes3d" / "occ").iterdir())[:2]):
        rows = np.load(path)
        rows = rows[rows[:, 3] == 10]
        grid = np.zeros((1, 256, 256, 32), np.uint16)
        grid[0][tuple(rows[:, :3].T)] = rows[:, 3]
        converted = tmp_path / "sequences" / "0000"
        converted.mkdir(parents=True, exist_ok=True)
        if form == "pickle":
            (converted / f"{number:06d}.pkl").write_bytes(pickle.dumps({"y_pred": grid, "k": 1}))
        else:
            np.save(tmp_path / path.name, rows if form == "rows" else grid)
    summary = score(mine_labels / "unscenes3d", predictions=str(tmp_path), no_lidar=True).summary
    assert summary["occupancy"]["by_class"] == approx({"terrain": 1, "barrier": 0}, abs=0.01)
    assert (summary["occupancy"]["manner"], summary["frames"]) == ("unscenes3d", 2)


def test_a_pickle_may_hold_only_arrays(mine_bag, score, tmp_path):
    (tmp_path / "0.pkl").write_bytes(pickle.dumps({"y_pred": Fraction(1, 2)}))
    with pytest.raises(PerceptionError, match=r"holds a fractions\.Fraction; save the array"):
        score(mine_bag, predictions=str(tmp_path))


def test_nothing_scored_is_an_error_with_its_cause(mine_bag, score, small, tmp_path):
    with pytest.raises(PerceptionError, match=r"s ahead of .*lidar\.time_offset_s"):
        score(mine_bag, small.updated({"lidar.time_offset_s": 30}))
    np.save(tmp_path / "depth.npy", np.ones((5, 5)))
    with pytest.raises(PerceptionError, match=r"no file in .* such as 1700000000000000000"):
        score(mine_bag, predictions=str(tmp_path))


def test_classes_come_from_the_label_field(data, score):
    summary = score(data / "bags" / "semantickitti").summary
    assert summary["depth"]["by_class"]["road"]["abs_rel"] < 0.02
    assert "car" in summary["depth"]["by_class"]
    assert summary["occupancy"]["by_class"]["obstacle"] > 0.1


@pytest.mark.parametrize(
    ("kind", "alignment", "abs_rel"), [("metric", "none", 1), ("disparity", "scale_shift", 0)]
)
def test_the_bare_network_stands_beside_the_published_depth(
    mine_bag, small, kind, alignment, abs_rel
):
    config = small.updated({"evaluation.truth": "exact"})
    with open_source(mine_bag, config) as (source, _):
        truths = References(source, config)
        reference = next(r for each in played(source, Problems()) for r in truths.add(each)[1])
    true_m, scores = Truth(mine_bag).frame(0).depth_m, DepthScores(config.evaluation, FrameTable())
    scores.add(
        Estimate(reference.frame.lens.ideal, 1.1 * true_m, None, 0.5 / true_m, kind), reference
    )
    network = scores.summary("network")
    assert scores.summary("depth")["abs_rel"] == approx(0.1, abs=1e-5)
    assert (network["alignment"], network["abs_rel"]) == (alignment, approx(abs_rel, abs=1e-4))


def test_point_labels_from_files_follow_their_points(mine_bag, score, tmp_path):
    """Whatever lies over 1.5 m below the LiDAR and straight ahead is called road."""
    saved, drive = tmp_path / "saved", Truth(mine_bag).drive()
    saved.mkdir()
    np.save(saved / "4.npy", np.full((200, 320), 10.0))
    x, y, z = drive.sweep(4).points_m.T
    road = (z < -1.5) & (np.abs(y) < 1) & (np.abs(x - 10) < 0.5)
    np.where(road, 40, 0).astype("<u4").tofile(tmp_path / "000004.label")
    summary = score(mine_bag, predictions=str(saved), class_files=str(tmp_path)).summary
    assert summary["depth"]["by_class"]["road"]["mae_m"] < 0.6
    np.zeros(3, "<u4").tofile(tmp_path / "000004.label")
    with pytest.raises(PerceptionError, match=r"000004\.label has 3 ids for"):
        score(mine_bag, predictions=str(saved), class_files=str(tmp_path))


@pytest.mark.parametrize("name", ["4", "1700000000400000000"])
def test_frames_keep_their_names_with_a_calibration_file_and_a_time_offset(
    mine_bag, score, small, tmp_path, name
):
    frame = Truth(mine_bag).frame(4)
    np.save(tmp_path / f"{name}.npy", frame.depth_m)
    with open_source(mine_bag, small) as (bag, _):
        lens = next(s for r in bag.records(Problems()) for s in r.samples if isinstance(s, Lens))
    matrix = lens.ideal.matrix.ravel().tolist()
    calibration = {"image_width": 320, "image_height": 200, "camera_matrix": {"data": matrix}}
    calibration["distortion_coefficients"] = [0] * 5
    (tmp_path / "camera.yaml").write_text(json.dumps(calibration))
    settings = {"calibration": str(tmp_path / "camera.yaml"), "time_offset_s": 0.001}
    scored = score(mine_bag, small.updated({"camera": settings}), predictions=str(tmp_path))
    assert scored.frames["frame"] == [str(frame.stamp_ns)]
    assert scored.summary["depth"]["abs_rel"] < 0.05
