"""The manual keeps up with the tables and the options."""

import re
import sys

import pytest
from support import ROOT, Command, execute

COMMANDS = ("run", "compare", "report", "doctor", "demo", "knobs", "path")


def generate(page):
    return execute(sys.executable, ROOT / "cli/manual.py", page).stdout


def knob_names():
    table = (ROOT / "shim/report/knobs.def").read_text()
    return re.findall(r"^KNOB_\w+\(\s*(\w+)", table, re.MULTILINE)


def test_the_knobs_page_is_current():
    remedy = "run: python3 cli/manual.py knobs > docs/knobs.md"
    assert (ROOT / "docs/knobs.md").read_text() == generate("knobs"), remedy


@pytest.mark.parametrize("page", ["knobs", "man"])
def test_every_knob_is_documented(page):
    text = generate(page)
    assert [name for name in knob_names() if f"CGSHIM_{name}" not in text] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_documented_and_every_command_has_an_example(command):
    own_options, _, _ = (text := Command(ROOT)(command, "--help").stdout).partition("\nknobs:")
    assert f"cgshim {command}" in text.partition("examples:")[2]
    options = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", own_options, re.MULTILINE)) - {"--help"}
    for manual in ((ROOT / "docs/cli.md").read_text(), generate("man").replace(r"\-", "-")):
        assert f"cgshim {command}" in manual
        assert [option for option in options if option not in manual] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("tests/*/README.md")]
    links = [
        (page, page.parent / path if path else page, anchor)
        for page in pages
        for path, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text())
    ]
    assert links
    assert [
        (page.name, target.name, anchor)
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []
