# Table VI: 4 frames instead of 32.
base: ../adapt.yaml
output: runs/frames_4
model: {frames: 4}
