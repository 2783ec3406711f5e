from pathlib import Path

from stages._command import run


def main() -> None:
    """Pool each shape's pretrained and untrained features into data/features.h5."""
    import numpy as np

    from gsir import runtime
    from gsir.data.features import write_features
    from gsir.data.store import Shapes
    from gsir.evaluation.subsets import embed_shapes
    from gsir.files import write_json
    from gsir.modelfile import load_model
    from gsir.params import load_params
    from gsir.progress import track

    params, device = load_params().extract, runtime.start()
    shapes = Shapes(Path(f"data/prepared/{params.data}.h5"))
    rows = np.arange(len(shapes.counts))
    groups = np.split(rows, rows[256::256])
    features = {}
    for name, init in {"pretrained": "pretrained", "untrained": "scratch"}.items():
        model = load_model(Path(f"models/encoders/{params.encoder}-{init}.safetensors"))
        encoder, size = model.encoder.to(device), params.points or model.preprocessing.points
        features[name] = np.vstack(
            [
                embed_shapes(encoder, shapes, group, size, params.passes)
                for group in track(groups, name)
            ]
        )
    write_features(Path("data/features.h5"), shapes.index, features)
    write_json(Path("metrics/extract.json"), {"dimensions": features["pretrained"].shape[1]})


if __name__ == "__main__":
    run(main)
