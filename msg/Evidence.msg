# Something seen in the newest frame that a caption's reasoning cites.

# More kinds and trends may come, so let unknown ones pass.
string KIND_RED_LIGHT=red_light
string KIND_YELLOW_LIGHT=yellow_light
string KIND_GREEN_LIGHT=green_light
string KIND_STOP_SIGN=stop_sign
string KIND_LEAD_VEHICLE=lead_vehicle
string KIND_PEDESTRIAN=pedestrian
string KIND_CYCLIST=cyclist
string KIND_HEAVY_TRAFFIC=heavy_traffic
string KIND_CLEAR_ROAD=clear_road

string TREND_NONE=none
string TREND_CHANGED=changed
string TREND_CLOSING=closing
string TREND_RECEDING=receding
string TREND_CROSSING=crossing

string kind

# From 0 to 1.
float32 score

# Left, top, right and bottom as fractions of the image. Empty for evidence that has no place.
float32[<=4] box

# What tracking adds: a light that has just changed colour, a vehicle that is closing or receding, a person
# who is crossing.
string trend "none"
