"""Fixtures for the tests of datasets."""

import shutil
from pathlib import Path

import pytest

from support.preparing import prepare


@pytest.fixture
def own_survey(survey, tmp_path):
    return shutil.copytree(survey, tmp_path / "survey")


@pytest.fixture(scope="session")
def reference(survey, tmp_path_factory):
    return Path(prepare(survey, tmp_path_factory.mktemp("reference"), workers=1).folder)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (
        path := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    ):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        )
