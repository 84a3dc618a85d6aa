# What the car is doing and why, as seen from outside. These are not a planner's reasons.

# More actions may come, so let unknown ones pass.
string ACTION_STOPPED=stopped
string ACTION_ACCELERATING=accelerating
string ACTION_CRUISING=cruising
string ACTION_SLOWING=slowing
string ACTION_TURN_LEFT=turn_left
string ACTION_TURN_RIGHT=turn_right
string ACTION_REVERSING=reversing
string ACTION_MOVING=moving
string ACTION_UNKNOWN=unknown

# The stamp and frame_id of the window's newest frame. The stamp is the arrival time if the frame had none.
std_msgs/Header header

# Rises if a field ever changes its meaning.
uint8 version 1

# The camera topic, or the file that was captioned.
string source

# Seconds from the source's first frame to header.stamp. It starts again when the stamps run backwards.
# From a file it is the window's end, as in a .jsonl line, which can be a little after that frame.
float64 t

string action "unknown"
string narration

# Empty when nothing that was seen explains the action.
string reasoning

# From 0 to 1.
float32 confidence

# What the reasoning cites.
Evidence[] evidence

# Its arrays are empty where there is nothing to base it on.
PredictedControl control

# The latest measured speed in metres a second, negative in reverse. NaN if there is none.
float32 speed

# The name of the model that wrote this.
string model

# The wall time that the model took for this window.
builtin_interfaces/Duration inference_time
