# Cityscapes' `labelIds`. The 19 classes of its benchmark are in the order of its `trainIds`.
ids:
  0: unlabelled
  1: unlabelled
  2: unlabelled
  3: unlabelled
  4: unlabelled
  5: unlabelled
  6: unlabelled
  7: road
  8: sidewalk
  9: unlabelled
  10: unlabelled
  11: building
  12: wall
  13: fence
  14: unlabelled
  15: unlabelled
  16: unlabelled
  17: pole
  18: unlabelled
  19: traffic light
  20: traffic sign
  21: vegetation
  22: terrain
  23: sky
  24: person
  25: rider
  26: car
  27: truck
  28: bus
  29: unlabelled
  30: unlabelled
  31: train
  32: motorcycle
  33: bicycle
