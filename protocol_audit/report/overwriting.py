"""Tells our own files in a report's folder from the user's, which are never replaced."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from hashlib import sha256
from pathlib import Path

from protocol_audit.errors import AuditError
from protocol_audit.report.images import FORMATS

MANIFEST = ".protocol-audit.json"
"""The SHA-256 of each file as we wrote it, so that a later change by the user can be seen."""
UNVERIFIED = ""
"""The digest of a file from a report without a manifest. It may have been changed, so it is never deleted."""

_EVERY_REPORT = (MANIFEST, "report.html", "report.md", "report.json")
_LATEX = ("report-table.tex", "report-paragraph.tex", "report-preview.tex", "report-diagram.tex")
_OTHER_FILES = {"run": ("scores.csv", *_LATEX), "compare": _LATEX, "check": ("report.sarif",)}
# Figures are named after what the work finds, so beforehand only the patterns of their names are known.
_FIGURES_OF_SCORES = (
    "answer answer-* bias bias-[0-9]* calibration diagram-* hyperparameters-* interquartile-means leads "
    "luck matrix performance-profiles posteriors scatter scores-by-split simplex waterfall waterfall-*"
)
_FIGURES = {
    "run": _FIGURES_OF_SCORES,
    "compare": _FIGURES_OF_SCORES,
    "check": "waterfall waterfall-*",
    "review": "review",
    "tuning": "candidates curve curves-[0-9]* picks order",
    "simulate": "bias choices errors false-alarms fixed-data fresh-data hallmark optimisers power protocols",
}
FIGURE_NAME = re.compile(r"\w[\w.-]*")
_PART_OF_REPORT = re.compile(r"report[.-][\w.-]+")
_MOST_NAMED = 5


def check_out(out: str | os.PathLike[str], command: str, inputs: Iterable[object] = ()) -> None:
    """Refuse, before the work starts, a folder in which this command's report would destroy something.

    Those of `inputs` that are paths are the files and folders that the command reads.
    """
    folder = Path(out).expanduser()
    names = [*_EVERY_REPORT, *_OTHER_FILES.get(command, ())]
    for pattern in _FIGURES[command].split():
        found = (path for suffix in FORMATS for path in folder.glob(f"figures/{pattern}.{suffix}"))
        names += [path.relative_to(folder).as_posix() for path in found]
    _check_writable(folder)
    written = written_files(folder)
    read = [Path(path).expanduser() for path in inputs if isinstance(path, str | os.PathLike)]
    for name in [*names, *outdated_files(folder, written)]:
        if any(_is_read(folder / name, path) for path in read):
            raise AuditError(
                f"The report would replace {folder / name}, which this command reads. Choose another --out."
            )
    check_replaceable(folder, names, written)


def is_foreseen(figure: str) -> bool:
    """Whether `check_out` looks for a user's figure of this name."""
    return any(fnmatchcase(figure, pattern) for patterns in _FIGURES.values() for pattern in patterns.split())


def check_replaceable(folder: Path, names: Iterable[str], written: Mapping[str, str]) -> None:
    """Refuse unless each of these files is absent, or is just as we wrote it."""
    foreign, changed = [], []
    for name in dict.fromkeys(names):
        if not os.path.lexists(folder / name) or (name == MANIFEST and _read_manifest(folder) is not None):
            continue
        if name not in written:
            foreign.append(name)
        elif written[name] not in (UNVERIFIED, _digest_of(folder / name)):
            changed.append(name)
    for files, reason in ((foreign, "protocol-audit did not write"), (changed, "someone has changed")):
        if files:
            named = ", ".join(str(folder / name) for name in files[:_MOST_NAMED])
            more = f" and {len(files) - _MOST_NAMED} more" if len(files) > _MOST_NAMED else ""
            raise AuditError(
                f"The report would replace {named}{more}, which {reason}. "
                f"Move {'them' if files[1:] else 'it'} away, or choose another --out."
            )


def written_files(folder: Path) -> dict[str, str]:
    """The digest of each file that earlier reports left in the folder, by its path there."""
    manifest = _read_manifest(folder)
    if manifest is None:
        return dict.fromkeys(_listed_files(folder), UNVERIFIED)
    written = {name: digest for name, digest in manifest["sha256"].items() if (folder / name).is_file()}
    # A report that was killed while it moved in has left some of its files among the older ones.
    for name, digest in manifest["arriving"].items():
        if (folder / name).is_file() and _digest_of(folder / name) == digest:
            written[name] = digest
    return written


def _listed_files(folder: Path) -> list[str]:
    """The files of a report that has no manifest, by what its `report.json` lists."""
    try:
        report = json.loads((folder / "report.json").read_bytes())
        figures = [f"figures/{name}.{suffix}" for name in report["figures"] for suffix in FORMATS]
        listed = ["report.json", "report.md", "report.html", *figures, *report["files"]]
        names = [name for name in listed if _is_part_of_report(name)]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return []
    # A later `compare` into a run's folder leaves the scores there, and does not list them.
    if "scores.csv" in listed or (folder / "store.sqlite").is_file():
        names.append("scores.csv")
    return [name for name in dict.fromkeys(names) if (folder / name).is_file()]


def outdated_files(folder: Path, written: Mapping[str, str]) -> list[str]:
    """What goes with the earlier report, unless it was changed. Its scores stay: they may be the input."""
    return [
        name
        for name, content in written.items()
        if _is_part_of_report(name) and content in (UNVERIFIED, _digest_of(folder / name))
    ]


def digests_of(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: sha256(content).hexdigest() for name, content in files.items()}


def render_manifest(written: Mapping[str, str], arriving: Mapping[str, str] | None = None) -> bytes:
    """`arriving` holds the digests of the files that are about to replace the `written` ones."""
    manifest = {"format": 1, "sha256": written} | ({"arriving": arriving} if arriving else {})
    return json.dumps(manifest, indent=1, sort_keys=True).encode() + b"\n"


def _is_part_of_report(name: str) -> bool:
    if name.startswith("figures/"):
        return bool(FIGURE_NAME.fullmatch(name.removeprefix("figures/")))
    return bool(_PART_OF_REPORT.fullmatch(name))


def _digest_of(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()


def _read_manifest(folder: Path) -> dict[str, dict[str, str]] | None:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        return {"sha256": dict(manifest["sha256"]), "arriving": dict(manifest.get("arriving", {}))}
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _is_read(file: Path, given: Path) -> bool:
    if not (os.path.isfile(file) and os.path.exists(given)):  # noqa: PTH110, PTH113 (any text may be given)
        return False
    return file.samefile(given) or (file.suffix == ".csv" and file.parent.samefile(given))


def _check_writable(folder: Path) -> None:
    deepest = (folder / "figures").absolute()
    existing = next(path for path in (deepest, *deepest.parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise AuditError(f"{existing} is a file, where the report needs a folder. Choose another --out.")
    if not os.access(existing, os.W_OK):
        raise AuditError(f"There is no permission to write in {existing}. Choose another --out.")
