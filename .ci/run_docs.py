"""Runs the examples in the README and the docs, each page in a scratch copy of the checkout.

Every `python` block is run, and every `$ ` line of a `console` block. A command that should not
exit 0 ends in `# exits N`. Blocks marked `sh` or `py` are slow or mere sketches, and are left alone.

    python .ci/run_docs.py [PAGE...]
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import dedent

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^ *```(python|console)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]+)[^)]*\)")
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "MPLBACKEND": "agg",
}


def steps(page: Path, folder: Path) -> Iterator[tuple[list[str], int]]:
    """Each command with its expected exit status. A page's Python blocks are one program, run last."""
    program = []
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            program.append(dedent(block))
            continue
        for command in re.findall(r"^ *\$ (.*)", block.replace("\\\n", ""), re.MULTILINE):
            status = re.search(r"# exits (\d+)$", command)
            yield ["bash", "-c", command], int(status[1]) if status else 0
    if program:
        (folder / "example.py").write_text("\n".join(program), encoding="utf-8")
        yield [sys.executable, "example.py"], 0


def problems_of(page: Path) -> list[str]:
    text = page.read_text(encoding="utf-8")
    problems = [f"broken link to {link}" for link in LINK.findall(text) if not (page.parent / link).exists()]
    with TemporaryDirectory() as scratch:
        for folder in ("data", "examples", "reports"):
            shutil.copytree(
                ROOT / folder, Path(scratch, folder), ignore=shutil.ignore_patterns("store.sqlite*")
            )
        for command, status in steps(page, Path(scratch)):
            ran = subprocess.run(
                command, cwd=scratch, env=ENVIRONMENT, capture_output=True, text=True, check=False
            )
            if ran.returncode != status:
                problems.append(
                    f"exit {ran.returncode}, not {status}, from\n{command[-1]}\n{ran.stdout}{ran.stderr}"
                )
    lines = [f"{'FAILED' if problems else 'ok'}: {page.relative_to(ROOT)}", *problems]
    print("".join(f"{line}\n" for line in lines), end="", flush=True)  # one write, for two threads
    return problems


if __name__ == "__main__":
    everything = [ROOT / "README.md", *sorted(ROOT.glob("[!.]*/README.md")), *sorted(ROOT.glob("docs/*.md"))]
    pages = [Path(name).resolve() for name in sys.argv[1:]] or list(dict.fromkeys(everything))
    with ThreadPoolExecutor(2) as pool:
        sys.exit(any(list(pool.map(problems_of, pages))))
