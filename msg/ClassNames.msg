# What the pixels of semantics/labels mean: value n is names[n], and 255 is no label.
std_msgs/Header header   # Of the label image
string[] names
# The common class that each is a kind of, or empty: sky, drivable ground, rough ground, mud, water,
# vegetation, vehicle, person, building or obstacle.
string[] kinds
uint8[] colours          # Red, green and blue of each, as in the previews and the voxels
