# Code deps are listed module by module, so that an edit repeats only the stages that import it.
# tests/pipeline/test_definition.py checks these lists against the imports.
stages:
  download:
    foreach: ${download}
    do:
      cmd: python -m stages.download ${key}
      deps: [
        "${item.path}", stages/download.py, gsir/__init__.py, gsir/command.py,
        gsir/data/__init__.py, gsir/data/archive.py, gsir/data/demo.py, gsir/data/sources.py,
        gsir/errors.py, gsir/files.py, gsir/params/__init__.py, gsir/params/base.py,
        gsir/params/download.py, gsir/progress.py, gsir/seeds.py, stages/__init__.py,
        stages/_command.py]
      params:
        - download.${key}
      outs:
        - data/raw/${key}.zip
      metrics:
        - metrics/download/${key}.json: {cache: false}

  preprocess:
    foreach: ${preprocess}
    do:
      cmd: python -m stages.preprocess ${key}
      deps: [
        "data/raw/${key}.zip", stages/preprocess.py, gsir/__init__.py, gsir/command.py,
        gsir/data/__init__.py, gsir/data/archive.py, gsir/data/clouds.py, gsir/data/layouts,
        gsir/data/notes.py, gsir/data/prepare.py, gsir/data/readers, gsir/data/scan.py,
        gsir/data/splits.py, gsir/data/store.py, gsir/errors.py, gsir/files.py, gsir/formats.py,
        gsir/params/__init__.py, gsir/params/base.py, gsir/params/preprocess.py, gsir/progress.py,
        gsir/seeds.py, stages/__init__.py, stages/_command.py]
      params:
        - preprocess.${key}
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
        "data/prepared/${item.data}.h5", "${item.start}", stages/pretrain.py, gsir/__init__.py,
        gsir/classifier.py, gsir/command.py, gsir/data/__init__.py, gsir/data/store.py,
        gsir/data/views.py, gsir/errors.py, gsir/files.py, gsir/formats.py, gsir/modelfile.py,
        gsir/nn, gsir/ops, gsir/params/__init__.py, gsir/params/base.py, gsir/params/pretrain.py,
        gsir/progress.py, gsir/runtime.py, gsir/seeds.py, gsir/training/__init__.py,
        gsir/training/checkpoint.py, gsir/training/local_shape.py, gsir/training/loop.py,
        gsir/training/pretraining.py, gsir/training/probe.py, stages/__init__.py,
        stages/_command.py, stages/_training.py]
      params: [
        seed, "pretrain.encoders.${key}", pretrain.epochs, pretrain.batch_size, pretrain.lr,
        pretrain.weight_decay, pretrain.warmup, pretrain.sampler, pretrain.use_val,
        pretrain.probe_every, pretrain.augment, pretrain.loss]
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
      "data/prepared/${extract.data}.h5",
      "models/encoders/${extract.encoder}-pretrained.safetensors",
      "models/encoders/${extract.encoder}-scratch.safetensors", stages/extract.py, gsir/__init__.py,
      gsir/classifier.py, gsir/command.py, gsir/data/__init__.py, gsir/data/clouds.py,
      gsir/data/features.py, gsir/data/scan.py, gsir/data/store.py, gsir/errors.py,
      gsir/evaluation/__init__.py, gsir/evaluation/stress.py, gsir/files.py, gsir/formats.py,
      gsir/modelfile.py, gsir/nn, gsir/ops, gsir/params/__init__.py, gsir/params/base.py,
      gsir/params/extract.py, gsir/progress.py, gsir/runtime.py, stages/__init__.py,
      stages/_command.py]
    params: [score_test, extract]
    outs: [data/features.h5, models/embedder.safetensors]
    metrics:
      - metrics/extract.json: {cache: false}

  svm:
    cmd: python -m stages.svm
    deps: [
      data/features.h5, models/embedder.safetensors, stages/svm.py, gsir/__init__.py,
      gsir/classifier.py, gsir/command.py, gsir/data/__init__.py, gsir/data/features.py,
      gsir/data/store.py, gsir/errors.py, gsir/evaluation/__init__.py, gsir/evaluation/svm.py,
      gsir/evaluation/transfer.py, gsir/files.py, gsir/formats.py, gsir/params/__init__.py,
      gsir/params/base.py, gsir/params/svm.py, gsir/progress.py, stages/__init__.py,
      stages/_command.py]
    params: [score_test, svm]
    outs: [models/classifier.safetensors]
    metrics:
      - metrics/svm.json: {cache: false}
    plots:
      - plots/svm/predictions.csv: {cache: false, template: confusion, x: predicted, y: actual}
      - plots/svm/classes.csv: {cache: false, template: bar_horizontal, x: accuracy, y: class}

  segment:
    matrix:
      percent: ${segment.percents}
      init: ${segment.inits}
      seed: ${segment.seeds}
    cmd: python -m stages.segment ${item.percent} ${item.init} ${item.seed}
    deps: [
      "data/prepared/${segment.data}.h5",
      "models/encoders/${segment.encoder}-${item.init}.safetensors", stages/segment.py,
      gsir/__init__.py, gsir/classifier.py, gsir/command.py, gsir/data/__init__.py,
      gsir/data/store.py, gsir/data/views.py, gsir/errors.py, gsir/evaluation/__init__.py,
      gsir/evaluation/parts.py, gsir/files.py, gsir/formats.py, gsir/modelfile.py, gsir/nn,
      gsir/ops, gsir/params/__init__.py, gsir/params/base.py, gsir/params/segment.py,
      gsir/progress.py, gsir/runtime.py, gsir/seeds.py, gsir/training/__init__.py,
      gsir/training/checkpoint.py, gsir/training/loop.py, gsir/training/probe.py,
      gsir/training/segmentation.py, stages/__init__.py, stages/_command.py, stages/_finetuning.py,
      stages/_training.py]
    params: [
      seed, score_test,
      segment.data, segment.encoder, segment.steps, segment.batch_size, segment.lr,
      segment.weight_decay, segment.warmup, segment.augment, segment.points, segment.passes,
      segment.draw, segment.head_width, segment.iou_loss, segment.part_scale]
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
      "data/prepared/${upsample.data}.h5",
      "models/encoders/${upsample.encoder}-${item.init}.safetensors", stages/upsample.py,
      gsir/__init__.py, gsir/classifier.py, gsir/command.py, gsir/data/__init__.py,
      gsir/data/clouds.py, gsir/data/scan.py, gsir/data/store.py, gsir/data/views.py,
      gsir/errors.py, gsir/evaluation/__init__.py, gsir/evaluation/upsampling.py, gsir/files.py,
      gsir/formats.py, gsir/modelfile.py, gsir/nn, gsir/ops, gsir/params/__init__.py,
      gsir/params/base.py, gsir/params/upsample.py, gsir/progress.py, gsir/runtime.py,
      gsir/seeds.py, gsir/training/__init__.py, gsir/training/checkpoint.py, gsir/training/loop.py,
      gsir/training/upsampling.py, stages/__init__.py, stages/_command.py, stages/_finetuning.py,
      stages/_training.py]
    params: [
      seed, score_test,
      upsample.data, upsample.encoder, upsample.steps, upsample.batch_size, upsample.lr,
      upsample.weight_decay, upsample.warmup, upsample.augment, upsample.points,
      upsample.refinements]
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
      metrics/svm.json, metrics/segment, metrics/upsample, plots, models, data/features.h5,
      "data/prepared/${extract.data}.h5", "data/prepared/${segment.data}.h5",
      "data/prepared/${upsample.data}.h5", stages/report.py, gsir/__init__.py, gsir/command.py,
      gsir/data/__init__.py, gsir/data/features.py, gsir/data/store.py, gsir/errors.py,
      gsir/files.py, gsir/formats.py, gsir/params/__init__.py, gsir/params/base.py,
      gsir/params/download.py, gsir/params/report.py, gsir/pictures.py, gsir/progress.py,
      gsir/report, stages/__init__.py, stages/_command.py]
    params: [
      score_test, report, download, pretrain.encoders, extract.data,
      segment.data, segment.percents, segment.inits, segment.seeds,
      upsample.data, upsample.rates, upsample.inits, upsample.seeds]
    outs:
      - report/index.html
    metrics:
      - metrics/summary.json: {cache: false}
