# Table IV: the control head learns course alone.
base: ../adapt.yaml
output: runs/course_only
model: {signals: [course]}
