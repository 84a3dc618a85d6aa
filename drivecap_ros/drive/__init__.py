"""The types that every other package speaks, the window buffer and kinematics."""
