"""The models that come with gsir, and which is each task's default. `--help` imports this."""

from pathlib import Path

FOLDER = Path(__file__).parents[1] / "models"
DEFAULT_MODEL = "general"  # of embed, classify, search and gsir.load()
DEFAULT_SEGMENTER = "general-parts"
DEFAULT_UPSAMPLER = "upsample"


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.safetensors"))}
