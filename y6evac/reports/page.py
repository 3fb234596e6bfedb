"""A report as one HTML page that needs no other file and no network. All text that goes in stays text."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from params.errors import BadInput
from params.files import write_text, write_whole

PICTURE_FORMATS = ("png", "svg", "pdf")
DOTS_PER_INCH = 110
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
h1, h2 { line-height: 1.2; overflow-wrap: anywhere } h2 { margin-top: 2.5rem }
table { border-collapse: collapse } td:last-child { overflow-wrap: anywhere }
img { max-width: 100% } figure { margin: 1rem 0 } figcaption { color: #4a5565 }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #d8dde4 }
td:last-child { overflow-wrap: anywhere }
"""


class Page:
    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts = [f"<h1>{self._title}</h1>"]

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def table(self, rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
        def line(cells: Sequence[object], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

        lines = [line(header, "th")] if header else []
        self._parts += ["<table>", *lines, *(line(row, "td") for row in rows), "</table>"]

    def figure(self, figure: Figure, caption: str) -> None:
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=DOTS_PER_INCH)
        source, caption = base64.b64encode(picture.getvalue()).decode(), escape(caption)
        image = f'<img alt="{caption}" src="data:image/png;base64,{source}">'
        self._parts.append(f"<figure>{image}<figcaption>{caption}</figcaption></figure>")

    def save(self, path: Path) -> None:
        head = (
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{self._title}</title><style>{STYLE}</style>"
        )
        body = "\n".join(self._parts)
        write_text(path, f'<!doctype html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n')


def save_figure(figure: Figure, path: Path) -> None:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in PICTURE_FORMATS:
        raise BadInput(f"{path}: a picture's name must end in .png, .svg or .pdf")
    with write_whole(path) as file:
        figure.savefig(file, format=kind, dpi=DOTS_PER_INCH)
