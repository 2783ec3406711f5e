# The defaults are a quick demo on generated shapes. docs/parameters.md explains every key.
seed: 0
score_test: true  # false keeps every test figure out of a screening run

download:
  objects:
    source: modelnet40 # demo, modelnet40, shapenetpart or a URL
    path: archives/modelnet40.zip # name an archive or folder here to use it in place of the source
    sha256:
    demo_shapes: 1500
  parts:
    source: demo
    path: archives/README.md
    sha256:
    demo_shapes: 30

preprocess:
  objects:
    points: 1024
    up: auto  # auto, x, y or z
    parts: auto  # auto, null, or a column's name or number
    test_fraction: 0.2
    val_fraction: 0.1
    seed: 0
  parts:
    points: 512
    up: auto
    parts: auto
    test_fraction: 0.2
    val_fraction: 0.1
    seed: 0

pretrain:
  epochs: 20
  batch_size: 32
  lr: 0.003
  weight_decay: 0.01
  warmup: 0.05
  sampler: uniform  # uniform, farthest or local
  use_val: true
  probe_every: 5
  augment:
    scale: 1.4
    shift: 0.1
    crop: 0.5
    mirror: false
    rotation: none     # none, quarter, up or any
  loss:
    contrast: 1.0
    point_contrast: 1.0
    chamfer: 0.0  # 100 adds the paper's reconstruction term
    temperature: 0.1
    projection: 128
    patch: fixed  # random or fixed
  encoders:
    objects:
      data: objects
      widths:
      - 32
      - 32
      - 64
      - 128
      - 256
      k: 12
      dynamic: false
      view_points: 256
      epochs:       # null takes pretrain.epochs
      start: archives/README.md  # name a saved model here to continue from its encoder
    parts:
      data: parts
      widths:
      - 64
      - 64
      - 64
      - 64
      k: 16
      dynamic: false
      view_points: 128
      local_shape: 0.0
      epochs: 0
      start: archives/README.md

extract:
  data: objects
  encoder: objects
  points:       # null takes the encoder's view_points
  passes: 1
  doublings: 1

svm:
  c: auto  # a number, or auto to choose among the candidates on validation
  candidates:
  - 0.002
  - 0.005
  whiten: true

segment:
  data: parts
  encoder: parts
  percents: []
  inits:
  - pretrained
  - scratch
  seeds:
  - 0
  draw: per_category  # per_category or random
  points: 128
  passes: 1
  head_width: 128
  iou_loss: 1.0
  part_scale: 1.0
  steps: 200
  batch_size: 16
  lr: 0.003
  weight_decay: 0.05
  warmup: 0.1
  augment:
    scale: 1.25
    shift: 0.1
    crop: 0.0
    mirror: true
    rotation: quarter

upsample:
  data: parts
  encoder: parts
  rates: []
  inits:
  - pretrained
  - scratch
  seeds:
  - 0
  points: 512
  refinements: 2
  steps: 200
  batch_size: 16
  lr: 0.003
  weight_decay: 0.01
  warmup: 0.1
  augment:
    scale: 1.0
    shift: 0.0
    crop: 0.0
    mirror: false
    rotation: none

report:
  map_shapes: 1500
