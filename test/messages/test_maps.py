from dataclasses import replace

import numpy as np
import pytest
import yaml
from mapping.yard import Yard, box

from depth_perception.files import share_folder
from depth_perception.geometry.poses import transform
from depth_perception.mapping.grids import ElevationGrid
from depth_perception.messages import maps, planner
from depth_perception.messages.typestore import serialize, typestore
from depth_perception.sensors.clouds import decode_sweep

PIT_M = np.array([300.0, -40, -120])


def sent(message):
    return typestore().deserialize_cdr(serialize(message), message.__msgtype__)


@pytest.fixture(scope="module")
def yard():
    """Deep in a pit, with a post to the left and water ahead."""
    return Yard(box((12, 12.5), (3, 3.5), (0, 2)), void=(16, 20), shift_m=PIT_M).drive(8, 0.5)


def test_evidence_and_maps_survive_the_wire(yard):
    labelled = replace(yard.image(), view=yard.view([[0, 1]], "road", "mud"))
    for evidence in (yard.sweep(), labelled):
        back = maps.decode_evidence(sent(maps.evidence(evidence)))
        np.testing.assert_equal(vars(back.vehicle), vars(evidence.vehicle))
        bare = (replace(each, vehicle=None, view=None) for each in (back, evidence))
        np.testing.assert_equal(*map(vars, bare))
    np.testing.assert_equal(vars(back.view), vars(labelled.view))
    ground = maps.decode_elevation(sent(maps.elevation_grid(yard.ground)))
    np.testing.assert_equal(vars(ground), vars(yard.ground))
    np.testing.assert_equal(
        vars(maps.decode_voxels(sent(maps.voxel_grid(yard.space)))), vars(yard.space)
    )


def test_grid_map_is_read_back_by_grid_maps_own_rules():
    height_m = np.arange(15, dtype="f4").reshape(5, 3)
    grid = ElevationGrid(0, "odom", np.array([10.0, -4, -100]), 0.5, {"height": height_m})
    message = sent(planner.grid_map(grid))
    (layer,), info = message.data, message.info
    columns, rows = layer.layout.dim
    assert (columns.label, columns.stride, rows.label, rows.stride) == (
        "column_index",
        15,
        "row_index",
        5,
    )
    assert message.layers == message.basic_layers == ["elevation"]
    for index, value in enumerate(layer.data):
        column, row = divmod(index, rows.size)
        x_m = info.pose.position.x + info.length_x / 2 - (row + 0.5) * info.resolution
        y_m = info.pose.position.y + info.length_y / 2 - (column + 0.5) * info.resolution
        assert value == grid.height_at(np.array([[x_m, y_m]]))


def test_the_costmap_has_rows_along_x(yard):
    message = sent(planner.costmap(yard.hazards))
    info, costs = message.info, []
    for place_m in np.add(PIT_M[:2], [(12.1, 3.2), (12.1, -3.2), (18, 0)]):
        i, j = (place_m - (info.origin.position.x, info.origin.position.y)) // info.resolution
        costs.append(message.data[int(j) * info.width + int(i)])
    assert costs == [100, 0, -1]


@pytest.fixture(scope="module")
def nav2():
    return yaml.safe_load((share_folder() / "config" / "nav2.yaml").read_text())


def test_nav2s_filters_keep_the_clouds_in_a_pit_and_clear_nothing_unseen(yard, nav2):
    layer = nav2["local_costmap"]["local_costmap"]["ros__parameters"]["terrain_layer"]
    clouds_m = {}
    for name in layer["observation_sources"].split():
        cloud = decode_sweep(sent(getattr(planner, name)(yard.hazards)))
        assert cloud.frame == "base_link"
        points_m = transform(yard.hazards.vehicle.odom_from_base, cloud.points_m.astype(float))
        for limits in (layer, layer[name]):
            assert limits["min_obstacle_height"] < points_m[:, 2].min()
            assert points_m[:, 2].max() < limits["max_obstacle_height"]
        assert 0 < layer[name]["expected_update_rate"] <= yard.config.planner.stale_s
        clouds_m[name] = points_m - PIT_M
    assert np.abs(clouds_m["obstacles"][:, :2] - (12.25, 3.25)).max() < 0.7
    assert 15 < clouds_m["clearing"][:, 0].max() < 16


def test_stale_hazards_are_not_sent_so_that_nav2_times_out(yard):
    stale = replace(yard.hazards, fresh_ns=yard.hazards.stamp_ns - 10**9)
    assert planner.obstacles(stale) is planner.clearing(stale) is None


def test_nav2s_monitor_takes_every_obstacle_and_stops_within_the_reaction_time(yard, nav2):
    monitor = nav2["collision_monitor"]["ros__parameters"]
    (source,) = (monitor[name] for name in monitor["observation_sources"])
    cloud = decode_sweep(sent(planner.obstacles(yard.hazards)))
    assert source["topic"] == "/depth_perception/obstacles"
    assert monitor["base_frame_id"] == cloud.frame
    assert source["min_height"] < cloud.points_m[:, 2].min()
    assert cloud.points_m[:, 2].max() < source["max_height"]
    assert 0 < source["source_timeout"] <= yard.config.vehicle.reaction_s


def test_nav2s_smoother_turns_a_stop_into_zero(yard, nav2):
    stop = planner.speed_limit(replace(yard.advice(), speed_mps=0.0))
    creep_mps = stop.speed_limit / 100 * yard.config.vehicle.max_speed_mps
    assert creep_mps < min(nav2["velocity_smoother"]["ros__parameters"]["deadband_velocity"])


@pytest.mark.parametrize(("speed_mps", "percent"), [(0.0, 0.01), (2.5, 25), (10.0, 100)])
def test_a_speed_limit_is_never_zero_and_never_raises_the_top_speed(yard, speed_mps, percent):
    message = sent(planner.speed_limit(replace(yard.advice(), speed_mps=speed_mps)))
    assert (message.percentage, message.speed_limit) == (True, percent)
