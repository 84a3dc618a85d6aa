# Table IV: the control head learns speed alone.
base: ../adapt.yaml
output: runs/speed_only
model: {signals: [speed]}
