"""Scale and the self-check, in a simulated mine whose true depth stands in for the network."""

import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest

from depth_perception.config import Config
from depth_perception.depth.estimator import DepthEstimator
from depth_perception.geometry.poses import from_rotation_vector, pose
from depth_perception.geometry.transforms import SECOND_NS, Transform
from depth_perception.inference.prior import Prior
from depth_perception.messages import standard
from depth_perception.recordings.reader import Bag
from depth_perception.sensors.clouds import Sweep
from depth_perception.sensors.frames import Frame
from depth_perception.sensors.images import Picture
from depth_perception.sensors.problems import Problems
from depth_perception.sensors.rig import Rig
from depth_perception.simulation.drive import stamp_ns
from depth_perception.simulation.truth import Truth

NO_LIDAR = {"topics.lidar": "none"}
FLIES = NO_LIDAR | {"vehicle.flies": True}


class Oracle:
    """A network that knows the scene's shape, and whose scale jumps by 20% from frame to frame."""

    name, backend = "oracle", "test"

    def __init__(self, depths_m, kind):
        self._depths_m, self._kind, self._calls = depths_m, kind, 0

    def prepare(self, height, width):
        assert (height, width) == (200, 320)

    def __call__(self, rgb, focal_px):
        self._calls += 1
        depth_m = self._depths_m.get(zlib.crc32(rgb), next(iter(self._depths_m.values())))
        inverse = 1.4 * 1.2 ** (self._calls % 2) / depth_m + 0.1 * (self._kind == "disparity")
        return Prior(inverse.astype(np.float32), self._kind)


class Mine:
    def __init__(self, path):
        with Bag(path, Config()) as bag:
            self.samples = [s for record in bag.records(Problems()) for s in record.samples]
        pictures = [s for s in self.samples if isinstance(s, Picture)]
        true_m = [Truth(path).frame(index).depth_m for index in range(len(pictures))]
        self._by_stamp = {p.stamp_ns: each for p, each in zip(pictures, true_m, strict=True)}
        self._by_image = {zlib.crc32(p.rgb()): self._by_stamp[p.stamp_ns] for p in pictures}

    def frames(self, settings, edit=lambda sample: sample):
        rig = Rig(Config().updated(settings), Problems(quiet=True))
        given = [edit(s) for s in self.samples]
        given = [s for s in given if s and not ("topics.lidar" in settings and is_sweep(s))]
        return [item for s in [*given, None] for item in rig.add(s) if isinstance(item, Frame)]

    def estimate(self, frames, kind="relative"):
        estimator = DepthEstimator(Config(), kind and Oracle(self._by_image, kind))
        return [estimator(frame) for frame in frames]

    def ratios(self, depth):
        """Published over true depth, where both are known."""
        true_m = self._by_stamp[depth.stamp_ns]
        known = (true_m < 40) & np.isfinite(depth.depth_m)
        return depth.depth_m[known] / true_m[known]

    def scales(self, depths):
        return np.array([np.median(self.ratios(depth)) for depth in depths])


@pytest.fixture(scope="module")
def mine(mine_bag):
    return Mine(mine_bag)


def is_sweep(sample):
    return isinstance(sample, Sweep)


def without_tf(sample):
    return None if isinstance(sample, Transform) and not sample.static else sample


def sources(depths):
    return [depth.status.scale_source for depth in depths]


def typical_error(depth):
    return np.nanmedian(depth.sigma_m / depth.depth_m)


def held(frame, seconds):
    """The same image from the same place, later."""
    later_ns = frame.picture.stamp_ns + round(seconds * SECOND_NS)
    return replace(frame, picture=replace(frame.picture, stamp_ns=later_ns))


@pytest.mark.parametrize("kind", ["relative", "disparity"])
def test_the_ground_gives_scale_without_odometry(mine, kind):
    depths = mine.estimate(mine.frames(NO_LIDAR, without_tf), kind)
    assert set(sources(depths)) == {"ground"}
    # The lorry pitches hard on this road, which sigma has to cover.
    assert np.mean(mine.scales(depths)) == pytest.approx(1, abs=0.07)
    assert np.all(np.abs(mine.scales(depths) - 1) < 2 * np.array([*map(typical_error, depths)]))


def test_a_set_height_overrides_the_transforms(mine):
    frames = mine.frames(NO_LIDAR | {"camera.height_m": 3.0}, without_tf)
    assert mine.scales(mine.estimate(frames[:1]))[0] == pytest.approx(1.5, rel=0.08)


@pytest.mark.parametrize("kind", ["metric", "disparity", None])
@pytest.mark.parametrize("every", [1, 2], ids=["all frames", "dropped frames"])
def test_a_flying_craft_triangulates(mine, kind, every):
    first, *later = mine.estimate(mine.frames(FLIES)[:5:every], kind)
    assert np.isnan(first.depth_m).all()
    assert set(sources(later)) == {"tracks"}
    np.testing.assert_allclose(mine.scales(later), 1, atol=0.05)
    ratios = mine.ratios(later[-1])
    assert len(ratios) > (20_000 if kind else 5000)
    assert np.abs(ratios - 1).mean() < (0.05 if kind else 0.15)


def test_tracks_survive_an_odometry_that_jitters(mine):
    random = np.random.default_rng(0)
    frames = [
        replace(f, odom_from_camera=f.odom_from_camera @ pose(from_rotation_vector(turn_rad)))
        for f, turn_rad in zip(mine.frames(FLIES), random.normal(0, 0.003, (6, 3)), strict=False)
    ]
    np.testing.assert_allclose(mine.scales(mine.estimate(frames, None)[1:]), 1, atol=0.06)


@pytest.mark.parametrize("kind", ["metric", None])
def test_in_a_hover_sigma_grows_until_depth_is_unknown(mine, kind):
    frames = mine.frames(FLIES)[:4]
    depths = mine.estimate([*frames, *(held(frames[-1], s) for s in (2, 5, 8, 15, 30))], kind)
    assert np.all(np.diff([typical_error(depth) for depth in depths[4:7]]) > 0.01)
    assert sources(depths)[-1] == "none"
    assert np.isnan(depths[-1].depth_m).all()


def test_odometry_that_wanders_while_the_image_stands_gives_no_depth(mine):
    frame = mine.frames(FLIES)[0]
    astray = frame.odom_from_camera @ pose(np.eye(3), (0.4, 0, 0))
    depths = mine.estimate([frame, replace(held(frame, 0.1), odom_from_camera=astray)])
    assert sources(depths) == ["none", "none"]


def test_with_no_source_only_a_metric_model_gives_metres(mine):
    frames = mine.frames(FLIES, without_tf)[:2]
    assert np.isnan(mine.estimate(frames, "relative")[-1].depth_m).all()
    depth = mine.estimate(frames, "metric")[-1]
    assert depth.status.scale_source == "network"
    assert typical_error(depth) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("settings", "odometry", "source"),
    [
        ({}, True, "tracks"),
        ({"camera.height_m": 2.4}, False, "ground"),
        ({"vehicle.flies": True}, False, "carried"),
    ],
    ids=["odometry", "a wrong height", "nothing else"],
)
def test_scale_does_not_jump_when_the_lidar_stops(mine, settings, odometry, source):
    def edit(sample):
        if is_sweep(sample) and sample.stamp_ns > stamp_ns(0.6):
            return None
        return sample if odometry else without_tf(sample)

    depths = mine.estimate(mine.frames(settings, edit))
    assert sources(depths)[::11] == ["lidar", source]
    assert np.abs(np.diff(mine.scales(depths))).max() < 0.03
    np.testing.assert_allclose(mine.scales(depths), 1, atol=0.06)
    assert typical_error(depths[-1]) > typical_error(depths[0])


def test_the_same_frames_give_the_same_depth(mine):
    once, again = (mine.estimate(mine.frames(NO_LIDAR)[:4])[-1] for _ in range(2))
    np.testing.assert_array_equal(once.depth_m, again.depth_m)


def knocked(degrees):
    def edit(sample):
        if isinstance(sample, Transform) and sample.child == "camera_optical":
            knock = pose(from_rotation_vector(np.radians(degrees)))
            return replace(sample, parent_from_child=sample.parent_from_child @ knock)
        return sample

    return edit


@pytest.mark.parametrize("kind", ["disparity", None])
def test_a_sound_rig_has_no_fault(mine, kind):
    assert {depth.status.fault for depth in mine.estimate(mine.frames({}), kind)} == {""}


@pytest.mark.parametrize(
    ("degrees", "text"), [((0, 3.0, 0), "3° of yaw"), ((0, 0, 180.0), "different scenes")]
)
def test_bad_extrinsics_are_named_after_several_frames(mine, degrees, text):
    depths = mine.estimate(mine.frames({}, knocked(degrees)))
    assert not depths[1].status.fault
    assert text in depths[-1].status.fault
    assert typical_error(depths[-1]) > 0.25


def test_a_clock_offset_is_named(mine):
    def late(sample):
        return replace(sample, stamp_ns=sample.stamp_ns + 3 * 10**8) if is_sweep(sample) else sample

    assert "lidar.time_offset_s" in mine.estimate(mine.frames({}, late))[-1].status.fault


def covered(picture, _):
    rgb = cv2.GaussianBlur(picture.rgb() // 5, (0, 0), 25)
    rgb += np.random.default_rng(0).integers(4, size=rgb.shape, dtype=np.uint8)
    return standard.compressed_image(picture.message.header, rgb)


def frozen(_, first):
    return first.message


@pytest.mark.parametrize("fault", [covered, frozen])
@pytest.mark.parametrize("settings", [{}, NO_LIDAR], ids=["LiDAR", "no LiDAR"])
def test_a_blind_camera_is_named_and_its_prior_is_not_used(mine, settings, fault):
    first, *later, last = mine.frames(settings)[:7]
    pictures = (replace(f.picture, message=fault(f.picture, first.picture)) for f in later)
    spoilt = [replace(f, picture=each) for f, each in zip(later, pictures, strict=True)]
    *_, blind, clear = mine.estimate([first, *spoilt, last])
    assert fault.__name__ in blind.status.fault
    assert not clear.status.fault
    if settings:
        assert np.isnan(blind.depth_m).all()
    else:
        assert mine.scales([blind])[0] == pytest.approx(1, abs=0.02)
        assert typical_error(blind) > 2 * typical_error(clear)


def test_a_parked_camera_may_repeat_its_image(mine):
    depths = mine.estimate(mine.frames(NO_LIDAR)[:1] * 5)
    assert not any(depth.blind for depth in depths)


def test_a_frozen_lidar_anchors_nothing(mine):
    first = next(filter(is_sweep, mine.samples))
    frames = mine.frames({}, lambda s: replace(first, stamp_ns=s.stamp_ns) if is_sweep(s) else s)
    depths = mine.estimate(frames)
    assert depths[0].status.scale_source == "lidar"
    assert depths[-1].status.anchors == 0
    assert mine.scales(depths[-1:])[0] == pytest.approx(1, abs=0.1)


def test_a_networks_sky_does_not_cover_lidar_returns(mine):
    class AllSky(Oracle):
        def __call__(self, rgb, focal_px):
            return replace(super().__call__(rgb, focal_px), sky=np.ones((200, 320), bool))

    depth = DepthEstimator(Config(), AllSky(mine._by_image, "disparity"))(mine.frames({})[3])
    assert np.isposinf(depth.depth_m[:5]).all()
    assert np.isfinite(depth.depth_m[120:160]).mean() > 0.9
