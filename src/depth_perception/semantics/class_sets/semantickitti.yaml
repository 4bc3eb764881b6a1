# SemanticKITTI's ids as its benchmark merges them. The names first appear in the order in which it
# numbers them for training, which is how saved predictions are read.
ids:
  10: car
  11: bicycle
  15: motorcycle
  18: truck
  20: other-vehicle
  30: person
  31: bicyclist
  32: motorcyclist
  40: road
  44: parking
  48: sidewalk
  49: other-ground
  50: building
  51: fence
  70: vegetation
  71: trunk
  72: terrain
  80: pole
  81: traffic-sign
  1: unlabelled
  52: unlabelled
  99: unlabelled
  13: other-vehicle
  16: other-vehicle
  60: road
  252: car
  253: bicyclist
  254: person
  255: motorcyclist
  256: other-vehicle
  257: other-vehicle
  258: truck
  259: other-vehicle
