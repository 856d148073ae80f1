"""Runs the Python blocks of each page in order, and then its lines that call the command."""

import re
import subprocess
import sys

import pytest

from tests.support import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("ferrule ")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") or commands(page)],
    ids=lambda page: page.stem,
)
def test_the_examples_of_a_page_run(page, tmp_path):
    setting = f"""
import sys
sys.path.insert(0, {str(REPOSITORY)!r})
from tests.docs.settings import setting_of
globals().update(setting_of({page.stem!r}))
"""
    (tmp_path / "page.py").write_text("\n".join([setting, *blocks(page, "python")]))
    script = [f'ferrule() {{ "{sys.executable}" -m ferrule "$@"; }}', *commands(page)]
    for command in ([sys.executable, "page.py"], ["sh", "-ec", "\n".join(script)]):
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("language", "source"),
    [("c", "examples/run_model.c"), ("java", "docs/java.md"), ("js", "docs/web.md")],
)
def test_the_readme_quotes_examples_that_other_tests_run(language, source):
    (excerpt,) = blocks(PAGES[0], language)
    rest = iter(map(str.strip, (REPOSITORY / source).read_text().splitlines()))
    assert [line for line in excerpt.splitlines() if line.strip() not in rest] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, f"{path}#{anchor}"
