"""The gallery shows every figure, and its script draws just those images."""

import re

from fits import ROOT
from yrep import figures


def test_the_gallery_is_complete():
    page, folder = (ROOT / "docs/gallery.md").read_text(), ROOT / "docs/gallery"
    script = (folder / "draw.py").read_text()
    drawn = dict(re.findall(r'yield "(\w+)", figures\.(\w+)', script))
    assert dict(re.findall(r'src="gallery/(\w+)\.png".*> \| `(\w+)`', page)) == drawn
    assert {path.stem for path in folder.glob("*.png")} == set(drawn)
    assert set(drawn.values()) == set(figures.__all__) - {"Chart"}
    assert sum(path.stat().st_size for path in folder.glob("*.png")) < 1_500_000
