# The labels of one image, with its depth and its pose. The three images are stored by rows.
int64 stamp_ns
float64[16] camera_pose   # 4 x 4, by rows, in the maps' frame
uint32 width
uint32 height
float64[4] pinhole        # fx, fy, cx, cy
uint8[] labels            # Indices into names, or 255
float32[] depth_m
float32[] sigma_m
string[] names            # As in ClassNames
string[] kinds
