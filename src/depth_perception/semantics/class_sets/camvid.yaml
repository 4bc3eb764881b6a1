# CamVid's ids, in the version with eleven classes.
ids:
  [sky, building, pole, road, pavement, tree, sign, fence, car, pedestrian, bicyclist, unlabelled]
