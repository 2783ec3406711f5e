"""Measures what a map adds to embedding, and how fast Chromium opens it."""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from playwright.sync_api import sync_playwright

import gsir
from gsir.download.demo import CLASSES, demo_shape

EMBEDDED = 1000  # further shapes take these ones' features, with noise


def _open(page: Path) -> tuple[float, float]:
    """Return the seconds until the map is drawn: by the clock, and of its process's CPU."""
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        tab = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu"]
        ).new_page()
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable")
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.wait_for_selector("#list button")
        tab.evaluate("new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn)))")
        taken = time.perf_counter() - start
        metrics = {
            row["name"]: row["value"] for row in tools.send("Performance.getMetrics")["metrics"]
        }
        return taken, metrics["ProcessTime"]


def main(shapes: int = 10_000) -> None:
    """Print the cost of a map of generated shapes."""
    rng, model = np.random.default_rng(0), gsir.load()
    kinds = np.resize(list(CLASSES), EMBEDDED)
    clouds = [demo_shape(kind, rng)[:, :3] for kind in kinds]
    rows = np.arange(shapes) % EMBEDDED
    features = model.embed(clouds)[rows]
    features += 0.7 * features.std(0) * rng.standard_normal(features.shape, np.float32)
    names = [f"collection/{kinds[row]}/{kinds[row]}_{n:06}.ply" for n, row in enumerate(rows)]

    start = time.process_time()
    from gsir.inference.map import ShapeMap, folders_of
    from gsir.maps.layout import lay_out
    from gsir.maps.page import miniature

    miniatures = [miniature(clouds[row] - clouds[row].mean(0)) for row in rows]
    mapped = ShapeMap(names, folders_of(names), miniatures, lay_out(features))
    with TemporaryDirectory() as folder:
        mapped.save(page := Path(folder, "map.html"))
        mapped.save(page.with_suffix(".csv"))
        print(f"added to embedding: {time.process_time() - start:.1f} s of CPU")
        print(f"page: {page.stat().st_size / 1e6:.1f} MB")
        print("opening: {:.1f} s, and {:.1f} s of CPU".format(*_open(page)))


if __name__ == "__main__":
    typer.run(main)
