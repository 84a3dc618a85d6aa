# Table VI: 16 frames instead of 32.
base: ../adapt.yaml
output: runs/frames_16
model: {frames: 16}
