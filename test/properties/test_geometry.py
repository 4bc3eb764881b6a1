"""Transforms and projection obey their algebra for any pose, tree and camera."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from depth_perception.geometry.camera import Camera
from depth_perception.geometry.poses import (
    from_quaternion,
    from_rotation_vector,
    interpolate,
    invert,
    pose,
    quaternion,
    transform,
)
from depth_perception.geometry.projection import project, visible
from depth_perception.geometry.transforms import SECOND_NS, Track, Transform, TransformBuffer


def vectors(most):
    return st.tuples(*[st.floats(-most, most)] * 3).map(np.array)


POSES = st.builds(lambda turn, at: pose(from_rotation_vector(turn), at), vectors(3), vectors(1e4))
CAMERAS = st.builds(
    lambda width, height, focal, x, y: Camera(width, height, focal, focal, x * width, y * height),
    st.integers(8, 300),
    st.integers(8, 300),
    st.floats(20, 2000),
    st.floats(0.3, 0.7),
    st.floats(0.3, 0.7),
)
SEEDS = st.integers(0, 2**16).map(np.random.default_rng)


@given(POSES, vectors(100))
def test_a_pose_is_undone_by_its_inverse_and_survives_a_quaternion(a_from_b, point_m):
    there_m = transform(a_from_b, point_m[None])
    np.testing.assert_allclose(transform(invert(a_from_b), there_m)[0], point_m, atol=1e-8)
    again = from_quaternion(quaternion(a_from_b), a_from_b[:3, 3])
    np.testing.assert_allclose(again, a_from_b, atol=1e-9)


@given(POSES, POSES, POSES, st.floats(0, 1))
def test_interpolation_meets_its_ends_in_any_frame(start, end, world, share):
    np.testing.assert_allclose(interpolate(start, end, 0), start, atol=1e-9)
    np.testing.assert_allclose(interpolate(start, end, 1), end, atol=1e-4)
    moved_m = interpolate(world @ start, world @ end, share)[:3, 3]
    np.testing.assert_allclose(moved_m, (world @ interpolate(start, end, share))[:3, 3], atol=1e-6)


@given(st.lists(POSES, min_size=2, max_size=6), SEEDS)
def test_any_tree_in_any_order_gives_the_poses_it_was_made_from(world_from, random):
    tree = TransformBuffer()
    for child in random.permutation(range(1, len(world_from))):
        parent = random.integers(child)
        link = invert(world_from[parent]) @ world_from[child]
        tree.add(Transform(5, str(parent), str(child), link, static=bool(random.integers(2))))
    a, b = random.integers(len(world_from), size=2)
    expected = invert(world_from[a]) @ world_from[b]
    np.testing.assert_allclose(tree.lookup(str(a), str(b), 5), expected, atol=1e-7)


@given(st.lists(st.tuples(*[st.sampled_from("abcd")] * 2), max_size=12))
def test_no_links_make_a_loop(links):
    tree = TransformBuffer()
    for parent, child in links:
        tree.add(Transform(0, parent, child, np.eye(4), static=True))
    assert all(len(tree.ancestors(frame)) <= 4 for frame in "abcd")


@given(vectors(30), st.permutations(range(0, 250, 50)), st.integers(-100, 300))
def test_steady_motion_is_exact_whatever_the_order_of_its_poses(velocity_mps, times_ms, at_ms):
    track, start_ns = Track("it"), 1_700_000_000 * SECOND_NS
    for time_ms in times_ms:
        track.add(start_ns + time_ms * 10**6, pose(np.eye(3), velocity_mps * time_ms / 1000))
    found_m = track.at(start_ns + at_ms * 10**6)[:3, 3]
    np.testing.assert_allclose(found_m, velocity_mps * at_ms / 1000, atol=1e-9)


@given(CAMERAS, SEEDS)
def test_pixels_come_back_from_their_points_and_nothing_from_behind(camera, random):
    u, v = random.integers(camera.width, size=30), random.integers(camera.height, size=30)
    points_m = camera.back_project(u, v, random.uniform(0.2, 200, 30))
    found = project(np.vstack([points_m, -points_m]), camera)
    np.testing.assert_array_equal([found.index, found.column, found.row], [range(30), u, v])
    np.testing.assert_array_equal(found.depth_m, points_m[:, 2])
    assert visible(found, camera, 0.03)[found.depth_m.argmin()]


@given(CAMERAS, st.integers(1, 500), st.integers(1, 500))
def test_a_resized_camera_has_the_same_view(camera, width, height):
    def corners(c):
        return c.back_project(*(np.array([[0, c.width], [0, c.height]]) - 0.5), np.ones(2))

    np.testing.assert_allclose(corners(camera.resized(width, height)), corners(camera), rtol=1e-5)
