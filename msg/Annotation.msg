# What a data set's label says of a span of the drive.

# The stamp is the span's start, or the drive's end if the span starts after it.
std_msgs/Header header

# Rises if a field ever changes its meaning.
uint8 version 1

# In BDD-X, the segment's number as ADAPT counts them. Otherwise its place in the caption table, from 0.
uint32 number

# From 1. A drive that was labelled twice has two sets, whose spans overlap.
uint16 label_set

# "train", "val" or "test".
string split

# Seconds from the first frame, as labelled: a few spans are empty, reversed or past the end.
float64 start
float64 end

string narration
string reasoning
