"""Redraw the manual's pictures. Each is the first figure that its page's examples make."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from PIL import Image

HERE = Path(__file__).parent
EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def examples(page: Path) -> Iterator[str]:
    """Yield a page's examples, each at its own line so that a traceback points into the page."""
    text = page.read_text(encoding="utf-8")
    for found in EXAMPLE.finditer(text):
        yield "\n" * text.count("\n", 0, found.start(1)) + found[1]


def first_figure(page: Path) -> np.ndarray:
    """Run a page until it has drawn something, and return the pixels."""
    pyplot.close("all")
    namespace = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, str(page), "exec"), namespace)
        if pyplot.get_fignums():
            figure = pyplot.gcf()
            figure.set(size_inches=(5.6, 3.7), dpi=100, layout_engine="constrained")
            figure.canvas.draw()
            return np.array(figure.canvas.buffer_rgba())[..., :3]
    raise ValueError(f"{page.name} shows a picture, but its examples draw none")


if __name__ == "__main__":
    pyplot.switch_backend("Agg")
    pictures = {
        page.stem: first_figure(page)
        for page in sorted(HERE.parent.glob("*.md"))
        if f"(images/{page.stem}.png)" in page.read_text(encoding="utf-8")
    }
    pictures["overview"] = np.hstack([pictures["binned-scatter"], pictures["maps"]])
    for name, pixels in pictures.items():
        # A palette of 256 colours makes the files much smaller.
        small = Image.fromarray(pixels).quantize(method=Image.Quantize.MAXCOVERAGE)
        small.save(HERE / f"{name}.png", optimize=True)
