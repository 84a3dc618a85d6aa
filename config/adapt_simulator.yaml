# A small ADAPT that learns the simulator's drives on two cores. docs/evaluation.md has commands and scores.
kind: adapt
data: out/simulator  # written by drivecap convert
output: runs/adapt_simulator

# Each clip passes through the frozen encoder once, and only the heads learn.
encoder: microsoft/swin-tiny-patch4-window7-224
frozen_stages: 4
frozen_dropout: 0.5
vocabulary: data
objective: every_word

model:
  frames: 8
  swin_width: 96
  swin_depths: [2, 2, 6, 2]
  positions: true
  video_mask: none
  heads:
    token_width: 64
    width: 64
    heads: 4
    inner: 128
    caption_layers: 2
    control_layers: 1
    dropout: 0

epochs: 45
batch_size: 8
learning_rate: 2e-3
weight_decay: 0.3
control_weight: 0.02
validate_every: 380  # five epochs
workers: 1
