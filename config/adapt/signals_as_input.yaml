# Table III, "Single+": the caption head reads the measured signals, and there is no control head.
base: ../adapt.yaml
output: runs/signals_as_input
model: {signals: [], input_signals: [course, speed]}
