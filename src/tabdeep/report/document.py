"""The parts of a report, and their rendering as HTML and as Markdown."""

import base64
import html
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tabdeep.report.drawing import Image
from tabdeep.utils.files import write_atomically, write_text

FIGURE_DIRECTORY = "figures"


@dataclass
class ReportFigure:
    name: str
    caption: str
    image: Image
    path: str = ""  # of the PNG file, relative to the report; set by `write_document`

    @property
    def data_url(self) -> str:
        return f"data:image/png;base64,{base64.b64encode(self.image.png).decode()}"


@dataclass
class Block:
    """A heading and its content. The first row of `table` is the header."""

    title: str
    note: str = ""
    table: list[list[str]] = field(default_factory=list)
    figures: list[ReportFigure] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    collapsed: bool = False
    is_text: bool = False  # the cells are left-aligned and wrap


@dataclass
class Section:
    """A comparison's evidence. Empty blocks are dropped."""

    title: str
    caveats: list[str]
    blocks: list[Block]

    def __post_init__(self) -> None:
        self.blocks = [
            block for block in self.blocks if block.table[1:] or block.figures or block.commands
        ]

    @property
    def figures(self) -> list[ReportFigure]:
        return [figure for block in self.blocks for figure in block.figures]


@dataclass
class ReportDocument:
    subtitle: str
    answers: dict[str, list[str]]  # by the title of the section
    sections: list[Section]


def write_document(document: ReportDocument, output_directory: Path) -> Path:
    """Write the figures, report.md and report.html, and return the path of the last."""
    _write_figures(document, output_directory)
    markdown = _render("report.md.jinja", document, finalize=_escape_markdown)
    write_text(output_directory / "report.md", markdown)
    html_path = output_directory / "report.html"
    write_text(html_path, _render("report.html.jinja", document, autoescape=True))
    return html_path


def render_notebook_html(document: ReportDocument) -> str:
    """Return the answers and figures as a fragment with no style sheet, which would leak."""
    return _render("notebook.html.jinja", document, autoescape=True)


def _write_figures(document: ReportDocument, output_directory: Path) -> None:
    # File names use the section's number, so that no user's text becomes a path.
    for number, section in enumerate(document.sections, start=1):
        for figure in section.figures:
            figure.path = f"{FIGURE_DIRECTORY}/{number}-{figure.name}.png"
            (output_directory / FIGURE_DIRECTORY).mkdir(exist_ok=True)
            for extension, content in figure.image._asdict().items():
                if content:
                    path = (output_directory / figure.path).with_suffix(f".{extension}")
                    with write_atomically(path) as temporary_path:
                        temporary_path.write_bytes(content)


def _render(template_name: str, document: ReportDocument, **escaping: Any) -> str:
    environment = Environment(
        loader=PackageLoader("tabdeep.report"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        **escaping,
    )
    return environment.get_template(template_name).render(document=document)


def _escape_markdown(value: Any) -> str:
    """Return one line that Markdown displays literally, unless the template marked it safe.

    The template never starts a line with user text, so list markers need no escaping.
    """
    if hasattr(value, "__html__"):
        return str(value)
    line = html.escape(" ".join(str(value).split()), quote=False)
    # A bracket starts a link only together with what follows it, so intervals stay readable.
    return re.sub(r"[\\`*_|~$#]|(?<=\])[(\[:]", r"\\\g<0>", line)
