# The ids of the simulator's label images.
ids:
  [sky, soil, wall, berm, road, mud, pothole, forest_floor, undergrowth, foliage, branch, trunk,
   rock, truck, person]
