# Table VI: 2 frames instead of 32.
base: ../adapt.yaml
output: runs/frames_2
model: {frames: 2}
