from stages import paths
from stages._command import run


def main() -> None:
    """Pool each shape's features into data/features.h5, and save the model that gives them."""
    from stages._stage import begin

    params = begin("extract")

    from gsir import runtime
    from gsir.extract.extraction import describe_shapes, embed_decoys, embed_stressed, finish_model
    from gsir.files import write_json
    from gsir.modelfile import load_model, save_model, trained_on
    from gsir.store.features import write_features
    from gsir.store.shapes import Shapes

    device = runtime.start()
    settings, shapes = params.extract, Shapes(paths.prepared(params.extract.data))
    models, features, stressed = {}, {}, {}
    for name, init in {"pretrained": "pretrained", "untrained": "scratch"}.items():
        model = load_model(paths.encoder(settings.encoder, init))
        subsets = settings.points or model.preprocessing.points, settings.passes, settings.doublings
        model = trained_on(shapes, model.encoder.to(device), *subsets)
        models[name], features[name] = finish_model(model, shapes, settings)
    if settings.stress and (splits := shapes.index.scored_splits(params.score_test)):
        stressed = embed_stressed(shapes, splits[-1], models, features)
    save_model(paths.EMBEDDER, models["pretrained"])
    decoys = embed_decoys(shapes, models["pretrained"])
    extras = {"descriptors": describe_shapes(shapes), "decoys": decoys}
    write_features(paths.FEATURES, shapes.index, features, stressed, **extras)
    write_json(paths.metrics("extract"), {"dimensions": features["pretrained"].shape[1]})


if __name__ == "__main__":
    run(main)
