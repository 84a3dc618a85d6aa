# The recipe of the shipped story model. Paths count from the working folder.
kind: drive_story
data: ../shared/data/bddx
output: runs/story

model:
  width: 64
  heads: 4
  layers: 2
  dropout: 0.0
  max_frames: 60  # one a second
  max_words: 24

commonsense:
  implicit: EleutherAI/gpt-neo-125m
  instructed: google/flan-t5-small

epochs: 5
batch_size: 16
learning_rate: 0.003
precision: fp32
min_word_count: 8
label_smoothing: 0.0  # sentences are compared by their probabilities, which it would lower for long ones
validation_share: 0.1  # of the training videos; the test split is never read
