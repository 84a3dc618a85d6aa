# Table III, "Single": no control head.
base: ../adapt.yaml
output: runs/caption_only
model: {signals: []}
