import os
import time
from pathlib import Path

import pytest

NOTEBOOK = "window.jupyterapp?.shell.currentWidget"


def wait_for_kernel(page, name):
    page.wait_for_function(
        f"""name => {NOTEBOOK}?.context?.path.endsWith(name)
        && {NOTEBOOK}.sessionContext.session?.kernel?.connectionStatus === 'connected'""",
        arg=name,
    )


def run_all(page, lecture):
    command = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => null)"
    page.evaluate(command, ["docmanager:open", {"path": f"lectures/{lecture}"}])
    wait_for_kernel(page, lecture)
    page.evaluate(command, ["notebook:run-all-cells", {}])
    cells = page.evaluate(f"{NOTEBOOK}.model.toJSON().cells")
    assert not [out for cell in cells for out in cell.get("outputs", []) if "ename" in out]
    return {i: c["source"] for i, c in enumerate(cells) if "widget-view" in str(c.get("outputs"))}


def move_a_slider(page, index, source):
    page.evaluate(f"i => {NOTEBOOK}.content.scrollToItem(i, 'center')", index)
    widget = page.locator(".jp-Cell:visible", has_text=source.splitlines()[-1]).locator(
        ".widget-vbox"
    )
    picture, slider = widget.locator("img.widget-image"), widget.locator(".noUi-handle").first
    widget.scroll_into_view_if_needed()
    slider.focus()
    assert "javascript error" not in widget.inner_text()
    while not picture.evaluate("image => image.complete && image.naturalWidth > 0"):
        page.wait_for_timeout(100)
    if folder := os.environ.get("NQKIT_SCREENSHOTS"):
        name = source.split("widgets.")[-1].split("(")[0]
        widget.screenshot(path=Path(folder) / f"{name}.png")
    before, deadline = picture.screenshot(), time.monotonic() + 60
    assert picture.screenshot() == before, "the picture must be still before the move"
    slider.press("ArrowRight")
    while picture.screenshot() == before:
        assert time.monotonic() < deadline, f"the picture did not follow the slider in {source}"
    assert "failed" not in widget.inner_text()


def try_widgets(page, lectures):
    wait_for_kernel(page, "00_start_here.ipynb")  # `nqkit lab` opens the first lecture itself.
    for lecture, count in lectures.items():
        widgets = run_all(page, lecture)
        assert len(widgets) == count
        for index, source in widgets.items():
            move_a_slider(page, index, source)


def test_run_all_then_a_slider_changes_the_pixels(page):
    lectures = {
        "01_quantile_crossing.ipynb": 2,
        "02_quantiles_in_practice.ipynb": 1,
        "03_error_and_rates.ipynb": 1,
        "04_distributional_rl.ipynb": 1,
        "05_censoring.ipynb": 1,
        "06_censored_networks.ipynb": 1,
        "07_interference.ipynb": 1,
        "08_policy_evaluation.ipynb": 1,
        "09_image_model.ipynb": 1,
        "11_kernel_embeddings.ipynb": 1,
        "12_kernel_rl.ipynb": 1,
    }
    try_widgets(page, lectures)


@pytest.mark.needs("resnet18")
def test_the_layer_viewer(page):
    try_widgets(page, {"10_pretrained_networks.ipynb": 1})
