"""Writes a document's files, all or none."""

import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from protocol_audit.errors import AuditError
from protocol_audit.report.data_files import render_json
from protocol_audit.report.document import Document
from protocol_audit.report.html import render_html
from protocol_audit.report.images import FORMATS, narrow_svgs, render_images
from protocol_audit.report.markdown import render_markdown
from protocol_audit.report.overwriting import (
    FIGURE_NAME,
    MANIFEST,
    UNVERIFIED,
    check_replaceable,
    digests_of,
    outdated_files,
    render_manifest,
    written_files,
)

FORMAT = 1
"""The version of the layout of `report.json`."""

_STAGING = ".protocol-audit-staging-"


def write_report(document: Document, out: str | os.PathLike[str]) -> Path:
    """Write the report into the folder `out`, and return that folder.

    An earlier report there is replaced only once every new file is on the disk. Its figures and
    its other `report*` files go with it. A file that we did not write, or that was changed since,
    stays: if it is in the way, nothing is written. A report without the record of its files, so that
    a change cannot be seen, is moved to the folder `earlier-report`.
    """
    folder = Path(out).expanduser()
    files = render_files(document)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _replace_report(folder, files)
    except OSError as error:
        raise AuditError(
            f"Could not write the report to {folder}: {error.strerror or error}. "
            "Any earlier report there is as it was. Make room or choose another folder (--out)."
        ) from error
    return folder


def render_files(document: Document) -> dict[str, bytes]:
    """The content of every file of the report, by its path within the report's folder."""
    names = [figure.name for figure in document.figures]
    if len(set(names)) < len(names) or not all(map(FIGURE_NAME.fullmatch, names)):
        raise ValueError(f"Figures need distinct names that can name a file, not {names}.")
    images = {figure.name: render_images(figure) for figure in document.figures}
    svgs = {name: image["svg"] for name, image in images.items()}
    texts = {
        **document.files,
        "report.md": render_markdown(document),
        "report.html": render_html(document, svgs, narrow_svgs(document.figures)),
        "report.json": render_json(
            {
                "format": FORMAT,
                "verdict": document.verdict,
                **document.data,
                "figures": names,
                "files": sorted(document.files),
            }
        ),
    }
    files = {f"figures/{name}.{suffix}": images[name][suffix] for name in names for suffix in FORMATS}
    return files | {name: text.encode("utf-8", "backslashreplace") for name, text in texts.items()}


def _replace_report(folder: Path, files: Mapping[str, bytes]) -> None:
    written = written_files(folder)
    check_replaceable(folder, [*files, MANIFEST], written)
    stale = outdated_files(folder, written)
    kept = {name: digest for name, digest in written.items() if name not in stale}
    outgoing = [name for name in written if name in stale or name in files]
    arriving = digests_of(files)

    for left_by_a_kill in folder.glob(f"{_STAGING}*"):
        shutil.rmtree(left_by_a_kill)
    with TemporaryDirectory(prefix=_STAGING, dir=folder) as staging:
        new, old = Path(staging, "new"), Path(staging, "old")
        for name, content in files.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_bytes(content)
        manifest, earlier = folder / MANIFEST, _unused_folder(folder, "earlier-report")
        before = manifest.read_bytes() if manifest.exists() else None

        def record(content: bytes) -> None:
            Path(staging, MANIFEST).write_bytes(content)
            Path(staging, MANIFEST).replace(manifest)

        # Each step is undone if a later one fails. Nothing can undo kill -9, so while the files move, the
        # manifest owns up to both reports.
        with ExitStack() as undo:
            undo.callback(lambda: manifest.unlink(missing_ok=True) if before is None else record(before))
            record(render_manifest(written, arriving))
            for name in outgoing:
                _move(folder / name, (earlier if written[name] == UNVERIFIED else old) / name, undo)
            for name in files:
                _move(new / name, folder / name, undo)
            record(render_manifest(kept | arriving))
            undo.pop_all()


def _unused_folder(parent: Path, name: str) -> Path:
    candidates = (parent / (f"{name}-{number}" if number > 1 else name) for number in count(1))
    return next(path for path in candidates if not os.path.lexists(path))


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    def move_back() -> None:
        if not source.exists():
            shutil.move(target, source)

    target.parent.mkdir(parents=True, exist_ok=True)
    undo.callback(move_back)
    shutil.move(source, target)
