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
