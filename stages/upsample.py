from typing import Annotated, Any, Literal

import typer

from stages import paths
from stages._command import run


def main(
    rate: Annotated[int, typer.Argument(min=2, help="Output points for each input point.")],
    init: Annotated[
        Literal["pretrained", "scratch"], typer.Argument(help="Where the encoder starts.")
    ],
    seed: Annotated[int, typer.Argument(help="Chooses the network's start and the views.")],
) -> None:
    """Train a patch decoder or a projector to upsample, and score the last step."""
    from gsir.modelfile import trained_on
    from gsir.saved.model import Model, Preprocessing
    from gsir.upsample.mesh_scoring import held_out_surfaces, score_on_meshes
    from gsir.upsample.projecting import Projecting
    from gsir.upsample.scoring import full_rows, score_upsampling, upsample_rows
    from gsir.upsample.task import Upsampling
    from stages._finetuning import Job
    from stages._stage import begin

    params = begin("upsample")
    job, settings = Job(paths.Run("upsample", rate, init, seed), params), params.upsample
    shapes, points = job.shapes, settings.points
    task: Projecting | Upsampling
    if settings.network == "projector":
        task = Projecting(job.encoder, rate, job.seed)
        model = Model(task.network, Preprocessing(settings.mesh_points), classes=[], parts=[])
    elif len(rows := full_rows(shapes, "train", points)):
        task = Upsampling(shapes, rows, job.encoder, settings, rate, job.seed)
        model = trained_on(shapes, task.network, points // rate)
    else:
        return job.skip(f"no training shape in {shapes.path} has upsample.points = {points} points")
    job.train(task)
    job.save(model)

    metrics: dict[str, Any] = {}
    examples: dict[str, Any] = {}
    for split in job.splits:  # the last one gives the pictures
        if len(rows := full_rows(shapes, split, points)):
            metrics[split] = score_upsampling(task.network, shapes, rows, points)
            metrics[split]["left_out"] = len(shapes.index.rows(split)) - len(rows)
            clouds = upsample_rows(task.network, shapes, job.example_rows(rows), points)
            for name, batch in zip(("input", "output", "target"), clouds, strict=True):
                examples |= {f"{i}/{name}": cloud for i, cloud in enumerate(batch.cpu().numpy())}
    if meshes := held_out_surfaces(settings.meshes):
        metrics["meshes"] = score_on_meshes(model, meshes, settings.mesh_points, rate)
    job.finish(metrics, examples)


if __name__ == "__main__":
    run(main)
