from pathlib import Path
from typing import Annotated

import typer

from stages import paths
from stages._command import run


def main(
    name: Annotated[str, typer.Argument(help="An encoder under `pretrain.encoders`.")],
) -> None:
    """Train an encoder, by default without labels, and keep its untrained start as the control.

    Set GSIR_TORCHRUN to torchrun's options to train in several processes.
    """
    from stages._stage import begin, relaunch_under_torchrun

    params = begin("pretrain", name)
    relaunch_under_torchrun("pretrain", name)

    from gsir import runtime
    from gsir.files import write_csv, write_json
    from gsir.modelfile import save_model, trained_on
    from gsir.nn.ranks import rank
    from gsir.pretrain.task import Pretraining
    from gsir.store.shapes import Shapes
    from gsir.training.loop import Curve, Trainer
    from stages._training import checkpoint_for

    device, recipe = runtime.start(), params.pretrain.recipe(name)
    shapes = Shapes(paths.prepared(recipe.encoder.data))
    task = Pretraining(shapes, recipe, params.seed)
    inputs = [paths.settings("pretrain", name), shapes.path, Path(recipe.encoder.start)]
    checkpoint = checkpoint_for("pretrain", name, inputs)

    def record(curve: Curve) -> None:
        write_csv(paths.plot("pretrain", name), curve)
        write_csv(paths.plot("probe", name), task.probe_curve())

    trainer = Trainer(task, task.schedule, device)
    trainer.run(checkpoint, record)
    if rank() > 0:
        return
    for init, encoder in task.encoders.items():
        save_model(paths.encoder(name, init), trained_on(shapes, encoder, task.view_points))
    metrics = {}
    if done := trainer.done:
        metrics["loss"] = round(trainer.means(done - trainer.steps_an_epoch, done)["loss"], 4)
    if probes := task.probe_curve():
        metrics["probe_val_accuracy"] = probes[-1]["val_accuracy"]
    write_json(paths.metrics("pretrain", name), metrics)
    checkpoint.discard()


if __name__ == "__main__":
    run(main)
