import numpy as np
import pytest
from pytest import approx
from scipy.signal import lfilter

from depth_perception.evaluation.depth_metrics import depth_metrics
from depth_perception.evaluation.metrics.boundaries import boundary_metrics, depth_edges
from depth_perception.evaluation.metrics.breakdown import Breakdown, distribution_distances
from depth_perception.evaluation.metrics.elevation import ElevationErrors
from depth_perception.evaluation.metrics.occupancy import Confusion, resampled
from depth_perception.evaluation.metrics.series import margin, pooled
from depth_perception.evaluation.protocols import PROTOCOLS
from depth_perception.geometry.poses import pose
from depth_perception.geometry.projection import Projection
from depth_perception.mapping.grids import FREE, OCCUPIED, UNKNOWN
from depth_perception.recordings.annotation import IGNORED, Voxels
from depth_perception.semantics.class_set import ClassSet


def test_global_metrics_by_hand():
    predicted, true = np.array([10.5, 10, 40, np.nan, np.inf]), np.array([10.0, 20, 40, 5, 5])
    logs = np.log([1.05, 0.5, 1])
    assert depth_metrics(predicted, true, np.array([0.3, 4, 1, 1, 1])) == approx(
        {
            "coverage": 3 / 5,
            "usable": 2 / 5,
            "abs_rel": 0.55 / 3,
            "mape": 55 / 3,
            "sq_rel": (0.025 + 5) / 3,
            "mae_m": 3.5,
            "rmse_m": (100.25 / 3) ** 0.5,
            "rmse_log": np.mean(logs**2) ** 0.5,
            "silog": 100 * (np.mean(logs**2) - logs.mean() ** 2) ** 0.5,
            **dict.fromkeys(["delta_1", "delta_2", "delta_3"], 2 / 3),
            "within_1_sigma": 1 / 3,
            "within_2_sigma": 2 / 3,
            "within_3_sigma": 1,
            "sigma_rel": (0.03 + 0.2 + 0.025) / 3,
        }
    )


def test_alignments_undo_what_they_are_for():
    true_m = np.linspace(2, 60, 31, dtype=np.float32)
    fit = PROTOCOLS["ours"].fit
    scaled, shifted = 1 / (3 * true_m), 7 / true_m - 0.2
    assert fit("none", scaled, true_m)(scaled) == approx(3 * true_m)
    assert fit("median", scaled, true_m)(scaled) == approx(true_m, rel=1e-5)
    assert fit("scale_shift", shifted, true_m)(shifted) == approx(true_m, rel=1e-4)
    assert np.isnan(fit("median", scaled * np.nan, true_m)(scaled)).all()


def test_eigen_crops_and_excludes_where_forest_clamps():
    row, column = (index.ravel() for index in np.indices((375, 1242)))
    near, far = (Projection(row, column, row, np.full(len(row), m)) for m in (10.0, 90.0))
    kept = PROTOCOLS["eigen"].counts(near, 1242, 375)
    ends = row[kept].min(), row[kept].max(), column[kept].min(), column[kept].max()
    assert ends == (153, 370, 44, 1196)
    assert not PROTOCOLS["eigen"].counts(far, 1242, 375).any()
    assert PROTOCOLS["forest_near"].counts(far, 1242, 375).all()
    inverse = np.array([1 / 4, 1 / 50, 0], np.float32)
    to_metres = PROTOCOLS["forest_near"].fit("none", inverse, np.ones(3))
    assert to_metres(inverse) == approx([4, 10, 10])


def test_boundary_error_check_values():
    true, predicted, nothing = np.zeros((3, 100, 640), bool)
    true[:, [100, 528]] = predicted[:, 102] = True
    assert list(boundary_metrics(predicted, true).values()) == approx([2, 4.667, 214], abs=1e-3)
    assert boundary_metrics(predicted, nothing) == {}
    assert list(boundary_metrics(nothing, true).values()) == [10, 10]


def test_edges_are_steps_and_not_slopes_or_holes():
    depth_m = np.tile(np.linspace(5, 8, 60, dtype=np.float32)[:, None], (1, 80))
    depth_m[:, 50:] = np.inf
    depth_m[20:30, 10:20] = np.nan
    rows, columns = np.nonzero(depth_edges(depth_m, 80))
    assert set(columns) <= {49, 50}
    assert set(rows) == set(range(60))


def test_ranges_classes_planes_and_calibration_by_hand():
    breakdown = Breakdown(PROTOCOLS["ours"])
    true_m, predicted_m = np.array([4.0, 18, 19, 24, 24]), np.array([4.4, 22.5, 19, 18, np.nan])
    classes = np.array([1, 1, 2, 0, 2], np.uint8)
    breakdown.add(predicted_m, true_m, np.full(5, 2.0), classes, ("unlabelled", "road", "car"))
    summary = breakdown.summary()
    assert [band["from_m"] for band in summary["by_range"]] == [0, 15, 20]
    assert [band["abs_rel"] for band in summary["by_range"]] == approx([0.1, 0.125, 0.25])
    assert summary["by_range"][2]["coverage"] == 0.5
    assert {name: row["abs_rel"] for name, row in summary["by_class"].items()} == approx(
        {"road": 0.175, "car": 0}
    )
    assert summary["directed"] == {"plane_m": 20, "right": 0.5, "too_far": 0.25, "too_near": 0.25}
    assert summary["by_plane"][22] == {"plane_m": 23, "right": 0.75, "too_far": 0, "too_near": 0.25}
    assert summary["calibration"][7] == approx(
        {"sigmas": 2, "expected": 0.9545, "observed": 0.5}, abs=1e-4
    )


def test_distribution_distances_by_hand():
    distances = distribution_distances([[3, 0], [1, 0]], [[1, 0], [0, 1]])
    assert distances == approx({"global": (0.0625 + 0.0625 + 0.25) ** 0.5, "per_row": 2**0.5})


def test_elevation_bands_by_hand():
    errors = ElevationErrors()
    error_m = np.array([0.03, -0.04, np.nan, 9, 0.5])
    errors.add(error_m, np.array([16, 29, 20, 20, 7.0]), np.array([0, 8, 0, 12, 0.0]))
    summary = errors.summary()
    headline = [summary[name] for name in ("mae_m", "rmse_m", "bias_m", "coverage")]
    assert headline == approx([0.035, 0.05 / 2**0.5, -0.005, 2 / 3])
    assert [band["rmse_m"] for band in summary["by_range"]] == [None, 0.5, summary["rmse_m"], None]


def test_the_two_manners_of_occupancy_by_hand():
    road, car, obstacle, drivable = OCCUPIED + 1, OCCUPIED + 2, OCCUPIED, OCCUPIED + 1
    pairs = [
        *[(road, drivable)] * 2,
        (road, obstacle),
        (car, obstacle),
        (car, UNKNOWN),
        (FREE, obstacle),
        (FREE, FREE),
        *[(UNKNOWN, drivable)] * 2,
        (IGNORED, obstacle),
    ]
    true, predicted = np.array(pairs, np.uint8).T.copy().reshape(2, -1, 1, 1)
    confusion = Confusion(ClassSet("auto"))
    truth = Voxels(np.eye(4), 0.2, true, ("unlabelled", "road", "car"))
    confusion.add(truth, predicted, ("obstacle", "drivable ground"))
    summary = confusion.summary(("semantickitti", "unscenes3d"))
    assert summary["iou"] == approx(4 / 6)
    assert summary["by_class"] == approx({"drivable ground": 2 / 3, "obstacle": 1 / 4})
    assert summary["miou"] == approx((2 / 3 + 1 / 4) / 2)
    assert summary["unscenes3d"]["iou"] == approx(4 / 8)
    assert summary["unscenes3d"]["by_class"] == approx({"drivable ground": 0.4, "obstacle": 0.25})


def test_a_turned_grid_is_sampled_at_the_centres_of_the_truth():
    codes = np.arange(1, 7, dtype=np.uint8).reshape(3, 2, 1)
    turned = pose([[0, -1, 0], [1, 0, 0], [0, 0, 1]], (2, 0, 0))
    true = Voxels(np.eye(4), 1.0, np.zeros((3, 3, 1), np.uint8), ())
    sampled = resampled(Voxels(turned, 1.0, codes, ()), true)
    assert sampled[..., 0].tolist() == [[2, 4, 6], [1, 3, 5], [0, 0, 0]]


def test_a_larger_true_voxel_is_occupied_by_any_predicted_one_inside_it():
    codes = np.full((6, 3, 3), FREE, np.uint8)
    codes[3, 0, 0] = OCCUPIED
    true = Voxels(np.eye(4), 0.3, np.zeros((2, 1, 1), np.uint8), ())
    assert resampled(Voxels(np.eye(4), 0.1, codes, ()), true).ravel().tolist() == [FREE, OCCUPIED]


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_intervals_hold_the_mean_of_correlated_frames(correlation):
    noise = np.random.default_rng(0).normal(size=(600, 400))
    drives = lfilter([1], [1, -correlation], noise)[:, 100:]
    assert 0.91 < np.mean([abs(drive.mean()) < margin(drive) for drive in drives]) < 0.98


def test_few_frames_have_no_interval_and_many_drives_have_their_spread():
    assert margin([1, 2, 3]) is None
    assert pooled([1, 3], [0.3, 0.4]) == approx((2, 0.25))
    assert pooled([1, 2, 3], [0, 0, 0]) == approx((2, 4.303 / 3**0.5), abs=1e-3)
