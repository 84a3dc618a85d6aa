# The recent past: all that a model needs for one caption.

# The stamp and frame_id of the newest frame. The stamp is the arrival time if the frame had none.
std_msgs/Header header

# Rises if a field ever changes its meaning.
uint8 version 1

# The camera topic.
string source

# Seconds from the source's first frame to header.stamp. It starts again when the stamps run backwards.
float64 t

# What the window was made for.
WindowSpec spec

# One stamped rgb8 image for each of spec.frame_offsets. A frame repeats where there was no other.
sensor_msgs/Image[] frames

# When motion was measured, in rising seconds from header.stamp. Empty if there is no recent speed.
float64[] motion_offsets

# Metres a second at each of motion_offsets, negative in reverse.
float64[] speed

# Radians at each of motion_offsets: anticlockwise, unwrapped, from any origin. Empty if unmeasured.
float64[] heading
