"""The manual agrees with the product."""

import re
import shlex
import sys

import exobeam
from support.commands import assert_parses
from support.tools import ROOT, run


def test_the_settings_page_is_current_and_complete():
    generated = run(sys.executable, ROOT / "docs/generate_settings.py")
    assert generated == (ROOT / "docs/settings.md").read_text(), "run `make docs`"
    assert "|  |" not in generated


def test_the_docs_commands_settings_and_links_exist():
    keys = re.findall(r"(?m)^\| `([\w.]+)`", (ROOT / "docs/settings.md").read_text())
    sections = "|".join(exobeam.Settings.model_fields)
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        content = page.read_text()
        shell = "".join(re.findall(r"(?s)```sh\n(.*?)```", content))
        for line in re.findall(r"(?m)^exobeam (.*)", shell.replace("\\\n", " ")):
            assert_parses(shlex.split(line, comments=True))
        for key in re.findall(rf"`((?:{sections})\.[a-z_.]+)[`=]", content):
            assert re.search(r"\.(csv|json|yaml|html)$", key) or any(
                x == key or x.startswith(f"{key}.") for x in keys
            ), (page, key)
        for link in re.findall(r"\]\(([^)#:]+)[)#]", content):
            assert (page.parent / link).exists(), (page, link)
