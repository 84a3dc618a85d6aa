# Table V: one sentence.
base: ../adapt.yaml
output: runs/reasoning_only
model: {sentences: [reasoning]}
