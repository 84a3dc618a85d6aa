# The paper's recipe. docs/training.md explains each key, and config/adapt/ has the paper's variants.
kind: adapt
data: data/bddx  # written by drivecap convert
output: runs/adapt

# Kinetics-400, downloaded once. The paper starts from the Video Swin authors' Kinetics-600 file,
# swin_base_patch244_window877_kinetics600_22k.pth: give its path here to do the same.
encoder: Swin3D_B_Weights.KINETICS400_IMAGENET22K_V1
vocabulary: bert

model:
  frames: 32
  side: 224
  swin_width: 128
  swin_depths: [2, 2, 18, 2]
  drop_path: 0.2
  heads:
    token_width: 512
    width: 768
    heads: 12
    inner: 3072
    caption_layers: 12
    control_layers: 12
    dropout: 0.1
  signals: [course, speed]
  sentences: [narration, reasoning]
  sentence_slots: 15

seed: 88
epochs: 40
batch_size: 64
accumulation: 8  # 8 clips at a time on one GPU
learning_rate: 2e-4
encoder_rate: 0.05
warm_up: 0.1
weight_decay: 0.2
crop_margin: 87  # all of a 16:9 frame
masked_share: 0.5
control_weight: 0.05
sparse_weight: 0.1
