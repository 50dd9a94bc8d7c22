"""report: a page, or Markdown and image files, from folders of results."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from yrep.errors import YrepError, suggestion
from yrep.results.reading import read_result
from yrep.results.result import Result

PathLike = str | os.PathLike[str]
FIGURE_FORMATS = ("svg", "pdf", "png")
_MOST_COMPARED = 25
_PAGES = {".html": "html", ".htm": "html", ".md": "markdown", ".qmd": "markdown"}


def report(
    *results: Result | PathLike,
    out: PathLike | None = None,
    figures: PathLike | None = None,
    figure_format: str | None = None,
    fits: Sequence[str] = (),
) -> list[Path]:
    """Write a report of results or their folders, and return the paths of its files.

    `out` ends in `.html` for one self-contained page, or in `.md` for Markdown beside a folder of images.
    `figures` is a folder that gets every figure as a file of `figure_format`: `svg`, `pdf` or `png`.
    `fits` names the fits of a batch to draw in full; by default, the most extreme.
    """
    page = _page_format(out, figures, figure_format)
    loaded = _loaded(results)
    fits = [fits] if isinstance(fits, str) else fits
    known = [fit.fit for result in loaded.values() for fit in result.fits]
    if unknown := [name for name in fits if name not in known]:
        raise YrepError(f"these results have no fit `{unknown[0]}`", suggestion(unknown[0], known, "Fits"))

    from yrep.pages import html, markdown
    from yrep.pages.album import Album
    from yrep.pages.files import check_replaceable, write_all
    from yrep.pages.report import blocks

    protected = _protected(results, loaded)
    if out is not None:
        check_replaceable(Path(out), protected)
        if figures is None and page == "markdown":
            # Quarto empties NAME_files.
            figures = Path(out).with_name(f"{Path(out).stem}_figures")
    kind = figure_format or ("png" if page == "markdown" else "svg")
    album = Album({*["svg"] * (page == "html"), *[kind] * (figures is not None)}, limited=page == "html")
    content = list(blocks(loaded, _comparison(loaded), album, fits))
    files = {}
    if figures is not None:
        files = {Path(figures, f"{stem}.{kind}"): each.images[kind] for stem, each in album.pictures.items()}
    if out is not None and page == "html":
        files[Path(out)] = html.render(content).encode()
    elif out is not None and figures is not None:
        folder = os.path.relpath(Path(figures).resolve(), Path(out).parent.resolve())
        files[Path(out)] = markdown.render(content, folder, kind).encode()
    write_all(files, protected)
    return list(files)


def _page_format(out: PathLike | None, figures: PathLike | None, figure_format: str | None) -> str | None:
    if out is None and figures is None:
        raise YrepError("the report has nowhere to go", "Add --out report.html, or --figures DIR.")
    page = None if out is None else _PAGES.get(Path(out).suffix.lower())
    if out is not None and page is None:
        raise YrepError("the name does not say the format", "End it in .html or .md.", where=os.fspath(out))
    if figure_format not in (None, *FIGURE_FORMATS):
        raise YrepError(f"there is no figure format `{figure_format}`", "Choose svg, pdf or png.")
    if figure_format and figures is None and page == "html":
        raise YrepError("--figure-format is for image files, and a page has none", "Add --figures DIR.")
    return page


def _loaded(results: Sequence[Result | PathLike]) -> dict[str, Result]:
    if not results:
        raise YrepError("no results are given", "Give a folder that yrep wrote with --out.")
    named = {
        f"result {i}" if isinstance(each, Result) else os.fspath(each): each
        for i, each in enumerate(results, 1)
    }
    return {name: each if isinstance(each, Result) else read_result(each) for name, each in named.items()}


def _comparison(results: Mapping[str, Result]) -> Result | YrepError | None:
    """The fits of one batch are often of different data, and then that they differ needs no remark."""
    if any(result.compare for result in results.values()):
        return None
    scored = {
        name: [fit.fit for fit in each.fits if "scores" in fit.tables] for name, each in results.items()
    }
    names = [
        name if len(fits) == 1 else f"{name}:{fit}" if len(results) > 1 else fit
        for name, fits in scored.items()
        for fit in fits
    ]
    if len(names) < 2:
        return None
    if len(names) > _MOST_COMPARED:
        return YrepError(f"there are more than {_MOST_COMPARED} fits: yrep compare takes any number")

    from yrep.commands.comparing import compare

    try:
        return compare(*(results[name] for name in results if scored[name]), names=names)
    except YrepError as error:
        return error if len(results) > 1 else None


def _protected(given: Sequence[Result | PathLike], loaded: Mapping[str, Result]) -> set[Path]:
    """The results, and the files that they were made from."""
    paths = [Path(each["path"]) for result in loaded.values() for each in result.record.get("inputs") or ()]
    for folder in (os.fspath(each) for each in given if not isinstance(each, Result)):
        paths += [Path(folder, name) for name in ("run.json", *loaded[folder].record["files"])]
    return {path.resolve() for path in paths}
