# The speed and heading that the model expects. It describes the drive and is never a command.

# The stamp and frame_id of the window's newest frame.
std_msgs/Header header

# Rises if a field ever changes its meaning.
uint8 version 1

# Seconds from header.stamp; negative ones lie inside the window. The arrays below have this length,
# or are empty if the model was not trained to give that signal.
float32[] offsets

# Metres a second, negative in reverse.
float32[] speed

# Radians, anticlockwise, from the heading at header.stamp.
float32[] heading_change

# The wall time that the model took for this window.
builtin_interfaces/Duration inference_time
