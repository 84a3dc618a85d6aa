# Instruction generation with the paper's sizes, for a GPU. See docs/story-model.md.
kind: alfred
data: ../shared/data/alfred
output: runs/alfred

# With no `features`, the corrupted action trace stands in for the frames.
corruption: 0.1

commonsense:
  implicit: EleutherAI/gpt-neo-125m
  instructed: google/flan-t5-small  # for the paper's source, replace this line by `comet: FOLDER`

# The paper gives the batch size and 2,000 steps of warm-up, but neither the length nor the rate.
batch_size: 4
steps: 40000
warm_up: 0.05
learning_rate: 0.0002
