# One sentence of a story, and the span that it tells of, in seconds like a DrivingCaption's `t`.
float64 start
float64 end
string text

# From 1.
uint32 chapter
