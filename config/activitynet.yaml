# Dense captioning with the paper's sizes, for a GPU. See docs/story-model.md.
kind: activitynet
data: ../shared/data/activitynet
output: runs/activitynet

features:
  # arrays: ordered_feature  # the paper's ResNet-200 and I3D features, in place of the encoder's
  encoder: google/siglip2-base-patch16-224
  # The paper does not list its 604 objects. These are ours, for sport, chores and pastimes.
  objects: [
    ball, barbell, basket, beach, bicycle, boat, bottle, bowl, brush, bucket, cake, camel, car, cat, child,
    crowd, dartboard, diving board, dog, drum, fence, field, fire, guitar, gym, hair, helmet, horse, ice rink,
    iron, kitchen, kite, knife, ladder, lawn mower, man, mat, mirror, mop, motorcycle, net, paddle, pan,
    piano, pumpkin, racket, river, roof, rope, saxophone, scissors, scooter, shoe, shovel, sidewalk, sink,
    skateboard, ski, snow, stage, surfboard, swimming pool, swing, table, tree, violin, window, woman,
  ]

commonsense:
  implicit: EleutherAI/gpt-neo-125m
  instructed: google/flan-t5-small  # for the paper's source, replace this line by `comet: FOLDER`

min_word_count: 2

# The paper gives the batch size and 8,000 steps of warm-up, but neither the length nor the rate.
batch_size: 2
steps: 100000
warm_up: 0.08
learning_rate: 0.0002
