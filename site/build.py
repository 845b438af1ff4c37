"""Builds the site into build/site: `python site/build.py [URL OF PYODIDE]`.

A broken link or an undocumented name fails the build.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lite
import reference

SITE = Path(__file__).resolve().parent
ROOT = SITE.parent
MATHJAX = "mathjax@3.2.2"
# The pages, and the files that they may link to.
FOLDERS = [".ci", "autograd_core", "benchmarks", "docs", "examples", "nn", "notebooks", "tests"]


def append(page: Path, text: str) -> None:
    with page.open("a", encoding="utf-8") as file:
        file.write(f"\n{text}\n")


def toctree(entries: list[str], *options: str) -> str:
    return "\n".join(["```{toctree}", *options, "", *entries, "```\n"])


def navigation(readme: str) -> str:
    """The sidebar has a part for each table under the README's "Manual"."""
    manual = readme.partition("\n## Manual\n")[2]
    parts = []
    for caption, rows in re.findall(r"^\| (.+?) \|.*\n\|-.*\n((?:\|.*\n)+)", manual, re.M):
        links = re.findall(r"^\| \[(.+?)\]\((.+?)\)", rows, re.M)
        entries = [f"{title} <{page}>" for title, page in links]
        parts.append(toctree(entries, ":hidden:", f":caption: {caption}"))
    return "".join(parts)


def link_to_lite(file: Path) -> None:
    notebook = json.loads(file.read_text("utf-8"))
    first = notebook["cells"][0]
    title, _, rest = "".join(first["source"]).partition("\n")
    link = (
        f'<a href="../lite/lab/index.html?path={file.name}">Run this notebook in your browser</a>'
    )
    first["source"] = f"{title}\n\n{link}\n\n{rest}"
    file.write_text(json.dumps(notebook), "utf-8")


def gather(source: Path) -> None:
    """Copy the pages, and add what only Sphinx can read, so that the originals stay plain."""
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("README.md", "CHANGELOG.md", "pyproject.toml"):
        shutil.copy(ROOT / name, source)
    for file in source.glob("notebooks/*.ipynb"):
        link_to_lite(file)
    for file in source.glob("examples/*.py"):
        # With pde.py gone, a link to it finds the page pde.py.md.
        append(Path(f"{file}.md"), f"# {file.name}\n\n```python\n{file.read_text('utf-8')}```")
        file.unlink()
    for folder in ("notebooks", "examples"):
        append(source / folder / "README.md", toctree(["*"], ":hidden:", ":glob:"))
    (source / "reference").mkdir()
    for module in reference.MODULES:
        append(source / f"reference/{module}.rst", reference.page(module))
    readme = source / "README.md"
    append(readme, navigation(readme.read_text("utf-8")))
    modules = [f"reference/{module}" for module in reference.MODULES]
    append(readme, toctree(modules, ":caption: Reference", ":maxdepth: 1"))


def sphinx(source: Path, out: Path) -> int:
    options = ["--quiet", "--fail-on-warning", "--doctree-dir", str(source / ".doctrees")]
    return subprocess.call([sys.executable, "-m", "sphinx", *options, "-c", SITE, source, out])


def fetch_mathjax(out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        npm = shutil.which("npm") or "npm"
        subprocess.run([npm, "install", "--silent", "--prefix", folder, MATHJAX], check=True)
        (out / "_static").mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(folder, "node_modules/mathjax/es5/tex-svg-full.js"), out / "_static")


def main(out: Path, *pyodide: str) -> int:
    shutil.rmtree(out, ignore_errors=True)  # or a deleted page would stay
    with tempfile.TemporaryDirectory() as source, ThreadPoolExecutor() as pool:
        jobs = [pool.submit(fetch_mathjax, out), pool.submit(lite.build, out / "lite", *pyodide)]
        gather(Path(source))
        status = sphinx(Path(source), out)
    for job in jobs:
        job.result()
    shutil.copy(out / "README.html", out / "index.html")
    faults = [fault for module in reference.MODULES for fault in reference.faults(module)]
    print(*faults, f"The site is in {out}", sep="\n")
    return status or bool(faults)


if __name__ == "__main__":
    sys.exit(main(ROOT / "build/site", *sys.argv[1:]))
