# Each class, and the names that are a kind of it. This is what merges the class sets: a name goes
# to the nearest class above it that is wanted. `sky` is a kind of nothing.
kinds:
  ground: [drivable ground, rough ground]
  drivable ground: [road, sidewalk, dirt, floor]
  road: [parking, driveable, asphalt, concrete, runway]
  sidewalk: [pavement]
  dirt: [dirt track, path]
  floor: [rug]
  rough ground:
    [terrain, other-ground, grass, mud, water, rubble, soil, berm, pothole, forest_floor]
  terrain: [earth, field, sand, hill, land]
  mud: [muddy]
  water: [puddle, sea, river, lake, swimming pool, waterfall]
  obstacle:
    [overhang, vehicle, person, vegetation, building, fence, barrier, pole, sign, wall, rock,
     object]
  vehicle: [car, truck, widebody, excavator, machinery, bicycle, motorcycle, other-vehicle]
  car: [van]
  motorcycle: [minibike]
  other-vehicle: [bus, train, boat, ship, airplane]
  machinery: [conveyer belt]
  person: [pedestrian, bicyclist, motorcyclist, rider]
  vegetation: [tree, trunk, bush, log, undergrowth, foliage, branch, plant, flower]
  tree: [palm]
  building:
    [house, skyscraper, hovel, tower, booth, bridge, grandstand, pier, ceiling, windowpane, door]
  fence: [railing, bannister]
  pole: [column, streetlight]
  sign: [traffic-sign, signboard, traffic light, trade name]
  traffic-sign: [traffic sign]
  rock: [mountain]
  object:
    [bed, cabinet, table, curtain, chair, painting, sofa, shelf, mirror, armchair, seat, desk,
     wardrobe, lamp, bathtub, cushion, base, box, chest of drawers, counter, sink, fireplace,
     refrigerator, stairs, case, pool table, pillow, screen door, stairway, bookcase, blind,
     coffee table, toilet, book, bench, countertop, stove, kitchen island, computer, swivel chair,
     bar, arcade machine, towel, light, chandelier, awning, television receiver, apparel,
     escalator, ottoman, bottle, buffet, poster, stage, fountain, canopy, washer, plaything,
     stool, barrel, basket, tent, bag, cradle, oven, ball, food, step, tank, microwave, pot,
     animal, dishwasher, screen, blanket, sculpture, hood, sconce, vase, tray, ashcan, fan,
     crt screen, plate, monitor, bulletin board, shower, radiator, glass, clock, flag]
