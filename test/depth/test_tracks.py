"""Depth from motion, before textured planes at known depths."""

import cv2
import numpy as np
import pytest

from depth_perception.depth.camera_only import fuse_without_lidar
from depth_perception.depth.tracks import Tracks
from depth_perception.depth.views import View
from depth_perception.geometry.camera import Camera
from depth_perception.geometry.lens import RectifiedImage
from depth_perception.geometry.poses import pose

CAMERA = Camera(200, 128, 160.0, 160.0, 99.5, 63.5)
V, U = np.indices((128, 200), np.float32)
RAYS = CAMERA.back_project(U, V, np.ones_like(U))
NOISE = cv2.GaussianBlur(np.random.default_rng(0).normal(60, 90, (256, 256)), (0, 0), 1.3)
WALL_M = 12.0
AHEAD, SIDEWAYS = np.array([0.02, 0.03, 0.25]), np.array([0.2, 0.05, 0])


def shot(at_m, thing_m=None, half_m=(0, 0)):
    """Grey levels and depths of a wall, and of a rectangle about `thing_m` before it."""

    def plane(centre_m, brighter):
        depth_m = centre_m[2] - at_m[2]
        xy_m = at_m[:2] - centre_m[:2] + RAYS[..., :2] * depth_m
        texels = (xy_m * CAMERA.fx / centre_m[2]).astype(np.float32)
        grey = cv2.remap(NOISE, texels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        return grey + brighter, np.full_like(U, depth_m), (np.abs(xy_m) < half_m).all(axis=2)

    grey, depth_m, _ = plane(np.array([0, 0, WALL_M]), 0)
    if thing_m is not None:
        own, own_m, inside = plane(np.array(thing_m), 25)
        grey[inside], depth_m[inside] = own[inside], own_m[inside]
    return grey, depth_m


def tracked_over(shots, step_m, gains=(1,) * 5):
    tracks = Tracks()
    for n, ((grey, _), gain) in enumerate(zip(shots, gains, strict=True)):
        grey = np.clip(grey * gain, 0, 255).astype(np.uint8)
        tracked = tracks.measure(View(n * 10**8, 0, pose(np.eye(3), n * step_m), CAMERA, grey))
    return tracked, RectifiedImage(np.dstack([grey // 2] * 3), CAMERA)


@pytest.mark.parametrize("step_m", [AHEAD, -AHEAD, SIDEWAYS], ids=["ahead", "back", "sideways"])
def test_a_wall_is_measured_while_the_exposure_changes(step_m):
    shots = [shot(n * step_m) for n in range(5)]
    tracked, image = tracked_over(shots, step_m, (1, 1.15, 0.9, 1, 1.2))
    fused = fuse_without_lidar(image, tracked, None, np.nan)
    sure = fused.relative_error < 0.3
    errors = np.abs(1 / (fused.inverse_depth * shots[-1][1]) - 1)[sure]
    assert sure.mean() > 0.7
    assert np.nanmedian(errors) < 0.03
    assert (errors < 2 * fused.relative_error[sure]).mean() > 0.95


def test_a_pole_that_the_prior_lacks_is_put_at_its_depth():
    shots = [shot(n * SIDEWAYS, (0.8, 0, 4.0), (0.06, 9)) for n in range(5)]
    tracked, image = tracked_over(shots, SIDEWAYS)
    fused = fuse_without_lidar(image, tracked, np.full_like(U, 1 / WALL_M), 0.1)
    right = (np.abs(4 * fused.inverse_depth - 1) < 0.1) & (fused.relative_error < 0.1)
    assert right[shots[-1][1] < 5].mean() > 0.6
    assert right[shots[-1][1] > 5].mean() < 0.02


@pytest.mark.parametrize("pace", [-1, 0.5, 1], ids=["oncoming", "slower", "as fast"])
def test_the_prior_overrules_tracks_on_a_moving_vehicle(pace):
    shots = [shot(n * AHEAD, n * pace * AHEAD + (1.2, 0.6, 6), (1.2, 0.9)) for n in range(5)]
    tracked, image = tracked_over(shots, AHEAD)
    true_m = shots[-1][1]
    fused = fuse_without_lidar(image, tracked, 1 / true_m, 0.1)
    # Tracks alone halve or double its depth, which is 0.69 here.
    assert np.percentile(np.abs(np.log(fused.inverse_depth * true_m))[true_m < 8], 90) < 0.25


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (16, 16), (200, 5)])
def test_an_image_too_small_to_track_gives_nothing_or_the_wall(size):
    tracks, camera = Tracks(), CAMERA.cropped(0, 0, *size)
    for n in range(3):
        grey = np.clip(shot(n * SIDEWAYS)[0], 0, 255).astype(np.uint8)[: size[1], : size[0]].copy()
        tracked = tracks.measure(View(n * 10**8, 0, pose(np.eye(3), n * SIDEWAYS), camera, grey))
    assert not tracked or np.exp(-np.median(tracked.log_inverse)) == pytest.approx(WALL_M, 0.1)
