"""Every `console` and `python` block of the manual runs, page by page, beside a fresh demo.

They run in this process, since a process for each command would spend most of the time on imports.
"""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import tcascade as tc
from tcascade.cli.main import app

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def run(*arguments):
    done = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert done.exit_code == 0, f"{arguments}\n{done.output[-3000:]}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    run("demo", "--out", str(folder))
    return folder


@each_page
def test_examples_run(page, demo, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}  # shared, so that a page's Python blocks can build on each other
    for kind, block in re.findall(r"^```(console|python)\n(.*?)^```", page.read_text(), re.S | re.M):
        if kind == "python":
            exec(compile(block, page.name, "exec"), names)
        else:
            for command in re.findall(r"^\$ (.*)", block.replace("\\\n", " "), re.M):
                program, *arguments = shlex.split(command)
                assert program == "tcascade"
                run(*arguments)


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    index = (ROOT / "docs" / "README.md").read_text()
    assert [page.name for page in MANUAL if f"({page.name}" not in index] == ["README.md"]


def test_the_model_page_names_every_built_in_term_and_kernel():
    text = (ROOT / "docs" / "hazard-models.md").read_text()
    parts = [each for each in tc.plugins() if each.kind in ("term", "kernel") and each.package == "tcascade"]
    assert parts
    assert [each.name for each in parts if f"`{each.name}" not in text] == []


def test_every_public_name_has_a_docstring():
    public = {name: getattr(tc, name) for name in tc.__all__}
    public |= {name: each for name, each in vars(tc.Fit).items() if inspect.isfunction(each)}
    # A dataclass with no docstring is given its signature as one.
    bare = [name for name, each in public.items() if (each.__doc__ or f"{name}(").startswith(f"{name}(")]
    assert [name for name in bare if not name.startswith("_")] == []


def test_the_reference_names_every_command_option_and_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text()
    commands = typer.main.get_command(app).commands
    options = [
        parameter.opts[0] for parameter in commands["fit"].params if parameter.opts[0].startswith("--")
    ]
    methods = [name for name in vars(tc.Fit) if not name.startswith("_")]
    assert [name for name in [*commands, *options, *tc.__all__, *methods] if name not in reference] == []
