from stages import paths
from stages._command import run


def main() -> None:
    """Pool each shape's features into data/features.h5, and save the model that gives them.

    Set GSIR_TORCHRUN to torchrun's options to share the shapes among several processes.
    """
    from stages._stage import begin, relaunch_under_torchrun

    params = begin("extract")
    relaunch_under_torchrun("extract")

    from gsir import runtime
    from gsir.extract.extraction import embed_decoys, embed_shapes, finish_model
    from gsir.files import write_json
    from gsir.modelfile import load_model, save_model, trained_on
    from gsir.nn.ranks import rank
    from gsir.saved.processes import gathered
    from gsir.store.blocks import write_blocks
    from gsir.store.shapes import Shapes

    device = runtime.start()
    settings, shapes = params.extract, Shapes(paths.prepared(params.extract.data))
    models = {}
    for name, init in {"pretrained": "pretrained", "untrained": "scratch"}.items():
        model = load_model(paths.encoder(settings.encoder, init))
        subsets = settings.points or model.preprocessing.points, settings.passes, settings.doublings
        model = trained_on(shapes, model.encoder.to(device), *subsets)
        models[name] = finish_model(model, shapes, settings)
    splits = shapes.index.scored_splits(params.score_test) if settings.stress else []
    blocks = gathered(embed_shapes(shapes, models, splits[-1] if splits else None))
    if rank() > 0:
        list(blocks)  # sends them all to the first process
        return
    decoys = embed_decoys(shapes, models["pretrained"])
    write_blocks(paths.FEATURES, shapes.index, blocks, decoys=decoys)
    save_model(paths.EMBEDDER, models["pretrained"])
    write_json(paths.metrics("extract"), {"dimensions": models["pretrained"].width})


if __name__ == "__main__":
    run(main)
