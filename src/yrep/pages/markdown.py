"""A report as Markdown that GitHub, pandoc and Quarto read alike, beside its image files."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from yrep.figures.chart import SIGNATURE
from yrep.language.spelling import as_markdown, printable
from yrep.pages.blocks import Block, Code, Heading, Items, Listing, Paragraph, Pictures


def render(blocks: Sequence[Block], folder: str, kind: str) -> str:
    """The images are `folder/STEM.kind`."""
    return "\n\n".join([f"<!-- {SIGNATURE} -->", *(_block(block, folder, kind) for block in blocks)]) + "\n"


def _block(block: Block, folder: str, kind: str) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {as_markdown(text)}"
        case Paragraph(text):
            return as_markdown(text)
        case Items(items, style):
            form = {"cautions": "- {} {}", "facts": "- **{}:** {}"}.get(style, "- **{}** {}")
            return "\n".join(
                form.format(as_markdown(each.lead), as_markdown(each.detail)).rstrip() for each in items
            )
        case Code(text, language, summary):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            code = "\n".join([fence + language, *map(printable, text.split("\n")), fence])
            return f"{as_markdown(summary)}:\n\n{code}" if summary else code
        case Pictures(pictures):
            paths = (quote(f"{folder}/{each.stem}.{kind}", errors="surrogateescape") for each in pictures)
            return "\n\n".join(
                f"![{as_markdown(each.title)}]({path})\n\n{as_markdown(each.caption)}"
                for each, path in zip(pictures, paths, strict=True)
            )
        case Listing(caption, header, rows, numeric, _, notes):
            lines = [f"| {' | '.join(map(as_markdown, row))} |" for row in (header, *rows)]
            lines.insert(1, f"|{'|'.join('--:' if each else ':--' for each in numeric)}|")
            return "\n\n".join([f"**{as_markdown(caption)}**", "\n".join(lines), *map(as_markdown, notes)])
