# Table VII, "Single": no caption head.
base: ../adapt.yaml
output: runs/control_only
model: {sentences: []}
