# Table V: the reasoning does not see the narration.
base: ../adapt.yaml
output: runs/no_cross_attention
model: {cross_attention: none}
