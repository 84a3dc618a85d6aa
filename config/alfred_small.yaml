# Small enough to run the whole ablation on a CPU: drivecap ablate config/alfred_small.yaml
base: alfred.yaml
output: runs/alfred_small
subset: 240
validation_share: 0.05

model:
  width: 64
  heads: 4
  layers: 1
min_word_count: 2

batch_size: 8
steps: 500
validate_every: 500
learning_rate: 0.004
