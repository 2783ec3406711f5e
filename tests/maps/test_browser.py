"""Uses the page as a person would, in Chromium, with markup in every name."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import gsir
from gsir.download.demo import demo_shape
from gsir.inference.embeddings import Embeddings

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
expect.set_options(timeout=30_000)  # for a busy machine

# The second ends a script tag, together with the slash and the file's name that follow it.
LAMPS, PLANES = "<img src=x onerror=alert(1)> & $$x^2$$", "\"'><!--<script> planes<"
STRAY = "script><b>stray{{7*7}}.npy"
WHERE_IS = """(name) => {
  const view = Bokeh.index.find_one(model("plot")), box = view.el.getBoundingClientRect();
  const row = names.indexOf(name), { x_scale, y_scale } = view.frame;
  return [box.x + x_scale.compute(state.view.x[row]), box.y + y_scale.compute(state.view.y[row])];
}"""


@pytest.fixture(scope="module")
def visit():
    """Open a page offline. In the end, none may have failed, run a name or asked for a file."""
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        page = browser.new_page(offline=True)
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.on("request", lambda sent: sent.is_navigation_request() or trouble.append(sent.url))

        def visit(shapes, path):
            shapes.save(path)
            page.goto(path.as_uri())
            page.wait_for_function("Bokeh.documents[0]?.is_idle && groups")
            return page

        yield visit
    assert trouble == []


def pixels(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def test_hover_click_turn_search_and_lists(visit, tmp_path):
    rng = np.random.default_rng(0)
    kinds = {f"{LAMPS}/{n}.npy": "lamp" for n in range(7)} | {f"{PLANES}/{STRAY}": "lamp"}
    kinds |= {f"{PLANES}/{n}.npy": "airplane" for n in range(7)}
    for name, kind in kinds.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, demo_shape(kind, rng)[:, :3])
    shapes = gsir.load().map(tmp_path)
    page = visit(shapes, tmp_path / "map.html")
    names = [name.removeprefix(f"{tmp_path}/") for name in shapes.names]
    stray, items = f"{PLANES}/{STRAY}", page.locator("#list button")
    expect(items).to_have_text([f"{PLANES}8 shapes", f"{LAMPS}7 shapes"])

    page.mouse.move(*page.evaluate(WHERE_IS, stray))
    expect(page.locator("#tip")).to_contain_text(stray)
    drawn = "c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)"
    assert page.locator("#tip canvas").evaluate(drawn)

    page.mouse.wheel(0, -200)
    page.wait_for_function("model('plot').x_range.have_updated_interactively")
    page.mouse.click(*page.evaluate(WHERE_IS, stray))
    expect(page.locator("#chosen h2")).to_have_text(stray)
    nearest = [names[row] for row in shapes.layout.neighbours[names.index(stray), :6]]
    expect(page.locator("#neighbours button")).to_contain_text(nearest)

    large, small = page.locator("#chosen canvas"), page.locator("#neighbours canvas").first
    before = pixels(large), pixels(small)
    large.drag_to(large, target_position={"x": 20, "y": 20})
    assert pixels(large) != before[0] and pixels(small) != before[1]

    page.get_by_role("button", name="Wrong folder?").click()
    expect(items.first).to_contain_text(stray)
    expect(items.first).to_contain_text(f"nearest in {LAMPS}")
    page.get_by_role("button", name="Oddest").click()
    items.first.click()
    expect(page.locator("#chosen h2")).to_have_text(names[shapes.oddness.argmax()])

    page.get_by_role("searchbox").fill("<B>STRAY")
    expect(items).to_contain_text([stray])
    expect(items).to_have_count(1)

    page.get_by_role("button", name="cluster", exact=True).click()
    page.get_by_role("button", name="Clusters").click()
    expect(items).to_have_count(len(set(shapes.clusters)))
    colours = page.evaluate("model('shapes').data.colour")
    assert len({*zip(colours, shapes.clusters, strict=True)}) == len(set(colours)) == items.count()
    assert page.locator("img, b").count() == 0


def test_a_library_without_its_files(visit, tmp_path):
    model = gsir.load()
    features = np.random.default_rng(0).standard_normal((50, model.width), np.float32)
    library = Embeddings([f"gone/{row}.ply" for row in range(50)], features, model.fingerprint)
    page = visit(model.map(library), tmp_path / "map.html")
    expect(page.locator("#counts")).to_contain_text("no pictures")
    expect(page.locator("#tabs button")).to_have_text(["Clusters", "Oddest"])
    page.get_by_role("button", name="Oddest").click()
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#list button")).to_have_count(50)
    page.locator("#list button").last.click()
    expect(page.locator("#neighbours button")).to_have_count(6)
