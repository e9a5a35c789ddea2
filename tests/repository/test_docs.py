"""The manual's examples run, its links lead somewhere, and its reference is whole."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def examples(page):
    """The page's examples as one script, with each line under its number in the page."""
    text, script = page.read_text("utf-8"), ""
    for block in EXAMPLE.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    return script


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    parts = urlsplit(link)
    if parts.scheme:
        return True
    target = page.parent / unquote(parts.path) if parts.path else page
    return target.exists() and (not parts.fragment or parts.fragment in anchors(target))


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    # Not as a file: worker processes would import that, and run its earlier examples again.
    command = [sys.executable, "-X", "utf8", "-c", examples(page)]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=600)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"""(?:\]\(|\bsrc=")([^\s)"]+)""", re.sub("`[^`\n]*`", "", prose(page)))
    assert [link for link in links if not resolves(page, link)] == []


@pytest.mark.parametrize("package", ["pixelsieve", "pixelsieve.batch", "pixelsieve.features"])
def test_the_reference_lists_every_public_class_and_function(package):
    module = import_module(package)
    stub = Path(module.__file__).with_suffix(".pyi").read_text("utf-8")
    promised = re.findall(r" as (\w+)", stub.split("# For the plugin only")[0])
    public = {name for name in promised if callable(getattr(module, name))}
    listed = re.findall(r"pixelsieve\S*\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    assert public - set(listed) == set()
