"""A document as one self-contained page, or as a fragment for a notebook."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from protocol_audit import __version__
from protocol_audit.findings import KINDS
from protocol_audit.report.document import Document
from protocol_audit.report.images import render_images

if TYPE_CHECKING:
    from jinja2 import Template


def render_html(
    document: Document,
    svgs: Mapping[str, bytes],
    narrow_svgs: Mapping[str, bytes] | None = None,
    *,
    whole_page: bool = True,
) -> str:
    """The page, with each figure's SVG inside it. Both kinds of SVG are given by the figure's name."""
    return _template().render(
        document=document,
        images=svgs,
        narrow_images=narrow_svgs or {},
        whole_page=whole_page,
        tones=KINDS,
        version=__version__,
    )


def notebook_html(document: Document) -> str:
    """The opening alone, for `_repr_html_`. Its styles reach nothing else in a notebook."""
    opening = replace(document, sections=(), figure=next(iter(document.figures), None))
    svgs = {figure.name: render_images(figure, ["svg"])["svg"] for figure in opening.figures}
    return render_html(opening, svgs, whole_page=False)


@cache
def _template() -> "Template":
    # Imported here, so that a command that writes no page does not wait for it.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("protocol_audit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["data_url"] = lambda svg: f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
    return environment.get_template("page.html.j2")
