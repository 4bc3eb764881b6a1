# How fast the vehicle may go along its route. Sent ten times a second, whatever the sensors do.
std_msgs/Header header
float32 speed_mps       # 0 means stop
float32 max_speed_mps   # The setting vehicle.max_speed_mps
bool stop
# "top speed", "camera only", "bump", "blind start", "descent", "obstacle", "unseen" or "stale"
string reason
float32 clear_m         # From the front of the vehicle to the first obstacle or unseen ground
float32 age_s           # Of the maps; +Inf before the first
bool follows_path       # If not, the route is the present curve
