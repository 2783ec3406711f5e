# The defaults are a quick demo on generated shapes. docs/parameters.md explains every key.
seed: 1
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
    val_fraction: 0.05
    seed: 0
  parts:
    points: 512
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
  epochs: 9
  batch_size: 32
  optimiser: muon   # adamw or muon
  lr: 0.001
  weight_decay: 0.05
  warmup: 0.05
  sampler: uniform  # uniform, farthest or local
  use_val: false
  probe_every: 0
  augment:
    scale: 1.25
    shift: 0.0
    crop: 0.0
    defects: 0.22
    mirror: false
    rotation: none     # none, quarter, up or any
  loss:
    contrast: 1.0
    point_contrast: 0.0
    chamfer: 0.0  # 100 adds the paper's reconstruction term
    labels: 2.0  # above 0, the encoder also learns from class labels
    temperature: 0.1
    cosine: true  # false takes plain dot products
    projection: 128
    patch: fixed  # random or fixed
  encoders:
    objects:
      data: objects
      pose: any   # auto, aligned, upright or any
      kind: auto
      widths:
      - 32
      - 32
      - 64
      - 128
      - 256
      k: 12
      dynamic: false
      options:
        centres: 96
      view_points: 1024
      local_shape: 0.0
      epochs:       # null takes pretrain.epochs
      start: 
        results/general-base-seed1/models/encoders/objects-pretrained.safetensors # name a saved model here to continue from its encoder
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
      k: 16
      dynamic: false
      options: {}
      view_points: 128
      local_shape: 10.0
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
  doublings: 0
  dimensions: 384   # a number builds whitening into the features, and keeps so many
  nuisance: 5.0
  size: false  # true makes absolute size a feature, for data in real units
  stress: false # false leaves the invariance cases out of a screening run

svm:
  c: auto  # a number, or auto to choose among the candidates on validation
  candidates:
  - 0.001
  - 0.003
  - 0.01
  whiten: false
  class_weight: none  # none or balanced
  cross_validate: auto  # true, false, or auto for up to 1,000 training and validation shapes
  folds: 5
  repeats: 3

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
  part_scale: 1.3
  steps: 200
  batch_size: 16
  optimiser: adamw
  lr: 0.003
  weight_decay: 0.05
  warmup: 0.1
  augment:
    scale: 1.25
    shift: 0.1
    crop: 0.0
    defects: 0.0
    mirror: true
    rotation: quarter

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
  points: 512
  refinements: 2
  meshes: 2
  mesh_points: 256
  steps: 200
  batch_size: 16
  optimiser: adamw
  lr: 0.003
  weight_decay: 0.01
  warmup: 0.1
  augment:
    scale: 1.0
    shift: 0.0
    crop: 0.0
    defects: 0.0
    mirror: false
    rotation: none

report:
  map_shapes: 1500
