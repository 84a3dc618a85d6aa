# The recipe of the shipped model. Paths count from the working folder.
data: ../shared/data/bddx
output: runs/grounded

model:
  token_width: 128
  width: 128
  heads: 4
  inner: 384
  caption_layers: 2
  control_layers: 2
  dropout: 0.0

seed: 0
steps: 3500
batch_size: 128
learning_rate: 0.0015
weight_decay: 0.05
control_weight: 2.0
made_up_windows: 90000
validation_share: 0.1  # of the training videos; the test split is never read
validate_every: 250
