# Table V: the reasoning is written first, and the narration sees it.
base: ../adapt.yaml
output: runs/swapped_cross_attention
model: {sentences: [reasoning, narration]}
