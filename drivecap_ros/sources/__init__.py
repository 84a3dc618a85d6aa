"""Videos, bags, signal tables and ROS messages, turned into drive types."""
