"""A report as one page that has no script and loads nothing."""

import base64
import html
import re
from collections.abc import Sequence
from importlib.resources import files

from yrep.figures.chart import SIGNATURE
from yrep.language.spelling import printable
from yrep.pages.blocks import Block, Code, Heading, Items, Listing, Paragraph, Picture, Pictures

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MOST_LINKS = 12


def _text(text: str) -> str:
    return html.escape(printable(text))


def render(blocks: Sequence[Block]) -> str:
    """The first block is the title."""
    title = blocks[0]
    assert isinstance(title, Heading)
    sections = [(i, each) for i, each in enumerate(blocks) if isinstance(each, Heading) and each.level == 2]
    links = "".join(f'<a href="#s{i}">{_text(each.text)}</a>' for i, each in sections[:_MOST_LINKS])
    body = [_block(i, block) for i, block in enumerate(blocks)]
    body.insert(sections[0][0], f'<nav aria-label="Sections">{links}</nav>')
    lines = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta name="generator" content="{SIGNATURE}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f'<title>{_text(title.text)}</title>\n<link rel="icon" href="data:,">',
        f"<style>\n{files(__package__).joinpath('report.css').read_text('utf-8')}</style>",
        "</head>\n<body>\n<main>",
        *body,
        "</main>\n</body>\n</html>\n",
    ]
    return "\n".join(lines)


def _block(position: int, block: Block) -> str:
    match block:
        case Heading(text, level):
            return f'<h{level} id="s{position}">{_text(text)}</h{level}>'
        case Paragraph(text, aside):
            return f'<p class="aside">{_text(text)}</p>' if aside else f"<p>{_text(text)}</p>"
        case Items(items, "facts"):
            pairs = (f"<dt>{_text(each.lead)}</dt><dd>{_text(each.detail)}</dd>\n" for each in items)
            return f"<dl>\n{''.join(pairs)}</dl>"
        case Items(items, kind):
            listed = (f"<li><span>{_text(each.lead)}</span> {_text(each.detail)}</li>\n" for each in items)
            return f'<ul class="{kind}">\n{"".join(listed)}</ul>'
        case Code(text, _, summary):
            code = "<pre><code>" + "\n".join(map(_text, text.split("\n"))) + "</code></pre>"
            return f"<details><summary>{_text(summary)}</summary>{code}</details>" if summary else code
        case Pictures(pictures):
            return f'<div class="figures">\n{"".join(map(_figure, pictures))}</div>'
        case Listing():
            return _table(block)


def _figure(picture: Picture) -> str:
    # An image of its own keeps each drawing's ids and styles from the others, and can be saved from the page.
    source = base64.b64encode(_compact(picture.images["svg"])).decode()
    width, height = picture.size
    tall = ' class="tall"' if height > 1.3 * width else ""
    return (
        f'<figure{tall}><img width="{width}" height="{height}" alt="{_text(picture.title)}. {_text(picture.finding)}" '
        f'src="data:image/svg+xml;base64,{source}"><figcaption>{_text(picture.caption)}</figcaption></figure>\n'
    )


def _compact(svg: bytes) -> bytes:
    """Matplotlib writes paths to a millionth of a point."""
    return re.sub(rb'<path d="[^"]*"', lambda path: re.sub(rb"(\.\d\d)\d+| \n", rb"\1", path[0]), svg)


def _table(table: Listing) -> str:
    kinds = [' class="n"' if numeric else "" for numeric in table.numeric]
    header = "".join(
        f'<th scope="col"{k}>{_text(name)}</th>' for name, k in zip(table.header, kinds, strict=True)
    )
    rows = [
        ('<tr class="marked">' if marked else "<tr>")
        + "".join(f"<td{kind}>{_text(cell)}</td>" for cell, kind in zip(row, kinds, strict=True))
        + "</tr>\n"
        for row, marked in zip(table.rows, table.marked, strict=True)
    ]
    caption = _text(table.caption)
    notes = "".join(f'\n<p class="note">{_text(note)}</p>' for note in table.notes)
    return (
        f'<div class="table" role="region" aria-label="{caption}" tabindex="0"><table><caption>{caption}</caption>\n'
        f"<thead><tr>{header}</tr></thead>\n<tbody>\n{''.join(rows)}</tbody></table></div>{notes}"
    )
