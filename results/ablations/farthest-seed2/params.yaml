# The defaults are a quick demo on generated shapes. docs/parameters.md explains every key.
seed: 2
score_test: false # false keeps every test figure out of a screening run

download:
  objects:
    source: modelnet40 # demo, modelnet40, shapenetpart or a URL
    path: archives/modelnet40.zip # name an archive or folder here to use it in place of the source
    sha256:
    demo_shapes: 1500
  parts:
    source: shapenetpart
    path: archives/README.md
    sha256:
    demo_shapes: 1000

preprocess:
  objects:
    points: 1024
    up: auto  # auto, x, y or z
    columns:       # or the names or numbers of x, y and z
    parts: auto  # auto, null, or a column's name or number
    by:       # a field of a tile, each of whose values is a shape
    gap:       # a distance that splits a tile into objects
    ground:       # classes that belong to no object; with a gap, null is [2]
    class_field: auto  # auto, null, or the field with the objects' classes
    groups:       # a pattern such as (.*)__ for file names, or a .csv table among the shapes
    test_fraction: 0.2
    val_fraction: 0.1
    seed: 0
  parts:
    points: 2048
    up: auto
    columns:
    parts: auto
    by:
    gap:
    ground:
    class_field: auto
    groups:
    test_fraction: 0.2
    val_fraction: 0.1
    seed: 0

pretrain:
  epochs: 3
  batch_size: 32
  optimiser: adamw  # adamw or muon
  lr: 0.003
  weight_decay: 0.01
  warmup: 0.05
  sampler: farthest # uniform, farthest or local
  use_val: false
  probe_every: 0
  augment:
    scale: 1.4
    shift: 0.1
    crop: 0.5
    defects: 0.0
    mirror: false
    rotation: none     # none, quarter, up or any
  loss:
    contrast: 1.0
    point_contrast: 1.0
    chamfer: 1024.0 # 100 adds the paper's reconstruction term
    labels: 0.0  # above 0, the encoder also learns from class labels
    temperature: 0.1
    cosine: true  # false takes plain dot products
    projection: 128
    patch: random # random or fixed
  encoders:
    objects:
      data: objects
      pose: auto  # auto, aligned, upright or any
      kind: auto
      widths:
      - 32
      - 32
      - 64
      - 128
      - 256
      k: 12
      dynamic: false
      options: {}
      view_points: 256
      local_shape: 0.0
      epochs:       # null takes pretrain.epochs
      start: archives/README.md  # name a saved model here to continue from its encoder
      augment: {}  # keys given here replace pretrain.augment's for this encoder
      loss: {}
    parts:
      data: parts
      pose: auto  # auto, aligned, upright or any
      kind: auto
      widths:
      - 64
      - 64
      - 64
      - 64
      k: 20
      dynamic: false
      options: {}
      view_points: 1024
      local_shape: 0.0
      epochs:
      start: archives/README.md
      augment: {}
      loss: {}

extract:
  enabled: true  # false switches classification off
  data: objects
  encoder: objects
  points:       # null takes the encoder's view_points
  passes: 1
  doublings: 1
  dimensions:       # a number builds whitening into the features, and keeps so many
  nuisance: 5.0
  size: false  # true makes absolute size a feature, for data in real units
  stress: false # false leaves the invariance cases out of a screening run

svm:
  c: auto  # a number, or auto to choose among the candidates on validation
  candidates:
  - 0.002
  - 0.005
  whiten: true
  class_weight: none  # none or balanced
  cross_validate: true  # true, false, or auto for up to 1,000 training and validation shapes
  folds: 3
  repeats: 1

segment:
  data: parts
  encoder: parts
  percents: []
  inits:
  - pretrained
  - scratch
  seeds:
  - 0
  draw: random        # per_category or random
  points: 2048
  passes: 1
  head_width: 256
  iou_loss: 0.0
  part_scale: 1.0
  steps: 1500
  batch_size: 32
  optimiser: adamw
  lr: 0.01
  weight_decay: 0.0
  warmup: 0.0
  augment:
    scale: 1.0
    shift: 0.0
    crop: 0.0
    defects: 0.0
    mirror: false
    rotation: none

upsample:
  data: parts
  encoder: parts
  network: decoder  # decoder or projector
  rates: []
  inits:
  - pretrained
  - scratch
  seeds:
  - 0
  - 1
  points: 2048
  refinements: 0
  meshes: 2
  mesh_points: 256
  steps: 600
  batch_size: 32
  optimiser: adamw
  lr: 0.01
  weight_decay: 0.0
  warmup: 0.0
  augment:
    scale: 1.0
    shift: 0.0
    crop: 0.0
    defects: 0.0
    mirror: false
    rotation: none

report:
  map_shapes: 100
