# What a model needs in a window.

# Rises if a field ever changes its meaning.
uint8 version 1

# One frame is wanted for each of these. Seconds from the window's end, rising to 0.
float64[] frame_offsets

# Larger frames are shrunk to this many pixels, keeping their shape.
uint32 long_side

# How far back motion is wanted.
float64 motion_seconds

# Frames as ADAPT takes them: each is its central square, long_side wide, and they spread evenly over a
# history that is still shorter than the offsets.
bool clip
