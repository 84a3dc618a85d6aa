# Table V: one sentence.
base: ../adapt.yaml
output: runs/narration_only
model: {sentences: [narration]}
