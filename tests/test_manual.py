"""The manual's examples run."""

import re
import subprocess
import sys

import pytest

from tests.support import REPOSITORY
from tuitune.examples import copy_example


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (REPOSITORY / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("page", ["README.md", "docs/study.md"])
def test_the_example_study(project, page):
    copy_example("c", project.folder)
    project.write("study.toml", first_block(page, "toml"))
    assert "ok: " in project.tuitune("check", project.study).stdout


def test_choosing_by_cost(project):
    project.write("study.toml", first_block("docs/verdicts.md", "toml"))
    project.run()
    assert (project.folder / "selected").read_text() == "4\n"


def test_the_api_example(project):
    copy_example("c", project.folder)
    script = first_block("docs/api.md", "python")
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=project.folder, capture_output=True, text=True, check=True
    )
    assert "'BLOCK_ROWS'" in printed.stdout


def test_links_lead_somewhere():
    for page in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), (page, link)


def test_the_sample_runs_open(project):
    listed = project.tuitune("show", REPOSITORY / "sample_runs").stdout
    assert listed.count("finished") == 3
