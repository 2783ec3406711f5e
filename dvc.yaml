# A stage's deps are its settings, which `plan` writes, its inputs, and the code that can change
# its outputs. tests/pipeline/test_definition.py checks them against the imports.
stages:
  plan:
    cmd: python -m stages.plan
    deps: [stages/plan.py, stages/paths.py, gsir/params]
    params:
      - params.yaml:
    outs: [data/settings]

  download:
    foreach: ${download}
    do:
      cmd: python -m stages.download ${key}
      deps: [
        "data/settings/download-${key}.json", "${item.path}",
        stages/download.py, gsir/download, gsir/leftovers.py, gsir/seeds.py]
      outs:
        - data/raw/${key}.zip
      metrics:
        - metrics/download/${key}.json: {cache: false}

  preprocess:
    foreach: ${preprocess}
    do:
      cmd: python -m stages.preprocess ${key}
      deps: [
        "data/settings/preprocess-${key}.json", "data/raw/${key}.zip",
        stages/preprocess.py, gsir/preprocess, gsir/data, gsir/download/archive.py, gsir/readers,
        gsir/seeds.py, gsir/store]
      outs:
        - data/prepared/${key}.h5
      metrics:
        - metrics/preprocess/${key}.json: {cache: false}
      plots:
        - plots/preprocess/${key}.csv: {cache: false, template: bar_horizontal, x: shapes, y: class}

  pretrain:
    foreach: ${pretrain.encoders}
    do:
      cmd: python -m stages.pretrain ${key}
      deps: [
        "data/settings/pretrain-${key}.json", "data/prepared/${item.data}.h5", "${item.start}",
        stages/pretrain.py, gsir/pretrain, gsir/seeds.py, gsir/training,
        gsir/data, gsir/modelfile.py, gsir/nn, gsir/ops, gsir/saved, gsir/store]
      outs:
        - models/encoders/${key}-pretrained.safetensors
        - models/encoders/${key}-scratch.safetensors
      metrics:
        - metrics/pretrain/${key}.json: {cache: false}
      plots:
        - plots/pretrain/${key}.csv: {cache: false, x: step, y: loss}
        - plots/probe/${key}.csv: {cache: false, x: epoch, y: val_accuracy}

  extract:
    cmd: python -m stages.extract
    deps: [
      data/settings/extract.json, "data/prepared/${extract.data}.h5",
      "models/encoders/${extract.encoder}-pretrained.safetensors",
      "models/encoders/${extract.encoder}-scratch.safetensors",
      stages/extract.py, gsir/extract, gsir/training/defects.py, gsir/training/draws.py,
      gsir/data, gsir/modelfile.py, gsir/nn, gsir/ops, gsir/saved, gsir/store]
    outs: [data/features.h5, models/embedder.safetensors]
    metrics:
      - metrics/extract.json: {cache: false}

  svm:
    cmd: python -m stages.svm
    deps: [
      data/settings/svm.json, data/features.h5, models/embedder.safetensors,
      stages/svm.py, gsir/svm, gsir/saved/classifier.py, gsir/saved/novelty.py,
      gsir/saved/size.py, gsir/store]
    outs: [models/classifier.safetensors]
    metrics:
      - metrics/svm.json: {cache: false}
    plots:
      - plots/svm/predictions.csv: {cache: false, template: confusion, x: predicted, y: actual}
      - plots/svm/classes.csv: {cache: false, template: bar_horizontal, x: accuracy, y: class}
      - plots/svm/mistakes.csv: {cache: false, template: bar_horizontal, x: margin, y: name}

  segment:
    matrix:
      percent: ${segment.percents}
      init: ${segment.inits}
      seed: ${segment.seeds}
    cmd: python -m stages.segment ${item.percent} ${item.init} ${item.seed}
    deps: [
      data/settings/segment.json, "data/prepared/${segment.data}.h5",
      "models/encoders/${segment.encoder}-${item.init}.safetensors",
      stages/segment.py, stages/_finetuning.py, gsir/segment, gsir/heads/segment.py,
      gsir/seeds.py, gsir/training,
      gsir/data, gsir/modelfile.py, gsir/nn, gsir/ops, gsir/saved, gsir/store]
    outs:
      - models/segment/${item.percent}pct-${item.init}-${item.seed}
    metrics:
      - metrics/segment/${item.percent}pct-${item.init}-${item.seed}.json: {cache: false}
    plots:
      - plots/segment/${item.percent}pct-${item.init}-${item.seed}.csv:
          {cache: false, x: step, y: loss}
      - plots/categories/${item.percent}pct-${item.init}-${item.seed}.csv:
          {cache: false, template: bar_horizontal, x: iou, y: category}

  upsample:
    matrix:
      rate: ${upsample.rates}
      init: ${upsample.inits}
      seed: ${upsample.seeds}
    cmd: python -m stages.upsample ${item.rate} ${item.init} ${item.seed}
    deps: [
      data/settings/upsample.json, "data/prepared/${upsample.data}.h5",
      "models/encoders/${upsample.encoder}-${item.init}.safetensors",
      stages/upsample.py, stages/_finetuning.py, gsir/upsample, gsir/heads/upsample.py,
      gsir/heads/projector.py, gsir/seeds.py, gsir/training,
      gsir/data, gsir/modelfile.py, gsir/nn, gsir/ops, gsir/saved, gsir/store]
    outs:
      - models/upsample/${item.rate}x-${item.init}-${item.seed}
    metrics:
      - metrics/upsample/${item.rate}x-${item.init}-${item.seed}.json: {cache: false}
    plots:
      - plots/upsample/${item.rate}x-${item.init}-${item.seed}.csv:
          {cache: false, x: step, y: loss}

  report:
    cmd: python -m stages.report
    deps: [
      data/settings/report.json, metrics/svm.json, metrics/segment, metrics/upsample, plots, models,
      data/features.h5, data/prepared,
      stages/report.py, gsir/report, gsir/maps, gsir/pictures.py, gsir/store]
    outs:
      - report/index.html
    metrics:
      - metrics/summary.json: {cache: false}
