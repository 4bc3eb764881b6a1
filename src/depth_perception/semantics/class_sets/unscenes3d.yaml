# UnScenes3D's ids.
ids:
  [unlabelled, barrier, truck, widebody, car, excavator, machinery, pedestrian, sign, muddy,
   terrain, driveable]
