"""A report as Markdown that GitHub, pandoc and Quarto read alike, beside its image files."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from yrep.figures.chart import SIGNATURE
from yrep.figures.words import printable
from yrep.pages.blocks import Block, Code, Heading, Items, Listing, Paragraph, Pictures

# Markup anywhere; an underscore at the edge of a word; what pandoc makes a dash of; links, emoji and lists.
_SPECIAL = re.compile(
    r"[\\`*\[\]<>|$&~^@{}#\"]|(?<![^\W_])_|_(?![^\W_])|-(?=-)|(?<=-)-|:(?=\S)|(?<=www)\.|^[-+=:(%]|^\w+[.)](?= |$)"
)


def _text(text: str) -> str:
    return _SPECIAL.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", printable(text).strip())


def render(blocks: Sequence[Block], folder: str, kind: str) -> str:
    """The images are `folder/STEM.kind`."""
    return "\n\n".join([f"<!-- {SIGNATURE} -->", *(_block(block, folder, kind) for block in blocks)]) + "\n"


def _block(block: Block, folder: str, kind: str) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_text(text)}"
        case Paragraph(text):
            return _text(text)
        case Items(items, style):
            form = {"cautions": "- {} {}", "facts": "- **{}:** {}"}.get(style, "- **{}** {}")
            return "\n".join(form.format(_text(each.lead), _text(each.detail)).rstrip() for each in items)
        case Code(text, language, summary):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            code = "\n".join([fence + language, *map(printable, text.split("\n")), fence])
            return f"{_text(summary)}:\n\n{code}" if summary else code
        case Pictures(pictures):
            paths = (quote(f"{folder}/{each.stem}.{kind}", errors="surrogateescape") for each in pictures)
            return "\n\n".join(
                f"![{_text(each.alternative)}]({path})\n\n{_text(each.caption)}"
                for each, path in zip(pictures, paths, strict=True)
            )
        case Listing(caption, header, rows, numeric, _, notes):
            lines = [f"| {' | '.join(map(_text, row))} |" for row in (header, *rows)]
            lines.insert(1, f"|{'|'.join('--:' if each else ':--' for each in numeric)}|")
            return "\n\n".join([f"**{_text(caption)}**", "\n".join(lines), *map(_text, notes)])
