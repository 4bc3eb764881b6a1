# Surface points seen from one place: what depth_node hands to the map nodes.
uint8 LIDAR=0
uint8 CAMERA=1

std_msgs/Header header           # The sensor's stamp and the maps' frame
uint8 source
string sensor                    # Its frame, and for a LiDAR its number
uint64 epoch                     # Changes when the maps start anew
bool checked_start               # These maps began where somebody started or reset them
bool needs_lidar                 # The rig has one, so the camera alone keeps nothing fresh
string vehicle_frame
float64[16] vehicle_pose         # 4 x 4, by rows
float64[6] vehicle_twist         # m/s and rad/s, in its own frame
bool vehicle_unlinked            # It is a sensor's frame, which nothing links to the vehicle's
float64 heading_rad              # Of the vehicle, about z
geometry_msgs/Point origin       # Of the rays
float32[] rays_m                 # x, y, z of each point, less the origin
float32[] sigma_m                # One standard deviation along each ray
uint8[] doubtful                 # 1 for each point that may be dust or rain
float32[] sight_m                # Nearest range by direction; +Inf nothing there, NaN not looked
LabelView[<=1] view              # Labels of this image or of an earlier one, if there are new ones
