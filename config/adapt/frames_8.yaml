# Table VI: 8 frames instead of 32.
base: ../adapt.yaml
output: runs/frames_8
model: {frames: 8}
