# Merge this into your Nav2 parameters. docs/nav2.md gives the reason for each value.
controller_server:
  ros__parameters:
    speed_limit_topic: /depth_perception/speed_limit
    costmap_update_timeout: 0.3

velocity_smoother:
  ros__parameters:
    velocity_timeout: 0.2  # On Humble, this is what sends zero once the controller waits.
    deadband_velocity: [0.005, 0.005, 0.005]  # Makes the 0.01% of a stop into zero.

# Last in the chain. Without it, the vehicle brakes too late when the node dies.
collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    observation_sources: [terrain]  # Add your own.
    terrain:
      type: pointcloud
      topic: /depth_perception/obstacles
      min_height: -100.0
      max_height: 100.0
      source_timeout: 0.5  # Seconds from the cloud's stamp. No more than `vehicle.reaction_s`.

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link_level  # A frame that tilts would shift the path.
      update_frequency: 10.0
      rolling_window: true
      width: 60
      height: 60
      resolution: 0.2
      # The same box as the `vehicle` settings.
      footprint: "[[2.7, 1.1], [2.7, -1.1], [-2.0, -1.1], [-2.0, 1.1]]"
      track_unknown_space: true
      plugins: [terrain_layer, inflation_layer]
      terrain_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        # Nav2 tests heights in the global frame, where the road may be far above or below zero.
        min_obstacle_height: -100000.0
        max_obstacle_height: 100000.0
        observation_sources: obstacles clearing
        obstacles:
          topic: /depth_perception/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: -100000.0
          max_obstacle_height: 100000.0
          obstacle_max_range: 30.0
          expected_update_rate: 0.5  # Seconds. After this much silence the controller stops.
        clearing:
          topic: /depth_perception/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100000.0
          max_obstacle_height: 100000.0
          raytrace_max_range: 32.0
          expected_update_rate: 0.5
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 3.0  # At least as far as the footprint's corners.
        cost_scaling_factor: 1.5
