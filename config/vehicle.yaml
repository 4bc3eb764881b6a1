# A ground vehicle: the maps reach 48 m ahead and 16 m behind.
/**:
  ros__parameters:
    model:
      name: auto
    elevation:
      cell_m: 0.1
      size_m: 64.0
      ahead_m: 16.0
    occupancy:
      voxel_m: 0.2
      size_m: 64.0
      height_m: 16.0
      ahead_m: 16.0
    vehicle:  # Describe your own: returns inside this box are taken for its body.
      front_m: 2.7
      rear_m: 2.0
      width_m: 2.2
      height_m: 3.0
      max_step_m: 0.2
      max_slope_deg: 20.0
      max_speed_mps: 10.0
      braking_mps2: 2.5
      reaction_s: 0.5
    planner:
      blind_start_m: 8.0  # Must reach the nearest ground that the LiDAR sees, or it never moves off.
