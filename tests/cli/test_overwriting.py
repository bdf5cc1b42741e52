"""No command replaces a file that it was not told to."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

import tcascade as tc
from tcascade.cli.main import app

SNAP_EVENTS = "30,a.com\n7,b.org\n12,c.net\n\n" + "".join(
    f"30,0,7,{1 + k / 9},12,{3 + k / 7}\n" for k in range(12)
)


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    path = tmp_path_factory.mktemp("snap") / "events.txt"
    path.write_text(SNAP_EVENTS)
    return tc.fit(
        path,
        kernel="exponential",
        penalty=0.1,
        window=10,
        end=20,
        nodes=pd.DataFrame({"node": ["a.com", "added"]}),
    )


@pytest.fixture(autouse=True)
def directory(fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit.save("fit")
    (tmp_path / "events.txt").write_text(SNAP_EVENTS)
    return tmp_path


def run_command(command):
    return CliRunner().invoke(app, command, catch_exceptions=False)


def test_fit_takes_the_reading_options(fit):
    assert fit.cascades.end.tolist() == [10] * 12
    assert tc.load("fit").cascades.window == 10
    assert "window" not in fit.info["options"]
    with pytest.raises(tc.InputError, match="window must go to read_cascades"):
        tc.fit(fit.cascades, window=5)


@pytest.mark.parametrize(
    "command",
    [
        "export fit --out",
        "report fit --out",
        "predict fit events.txt --out",
        "predict fit events.txt --sizes",
        "influence fit --out",
        "evaluate fit --events events.txt --by-cascade",
        "compare fit fit --events events.txt --out",
    ],
)
def test_an_existing_file_needs_overwrite(directory, command):
    (directory / "notes.txt").write_text("mine")
    with pytest.raises(tc.InputError, match=r"notes\.txt exists"):
        run_command(f"{command} notes.txt")
    assert (directory / "notes.txt").read_text() == "mine"


def test_a_snap_export_keeps_the_inputs_ids(directory):
    (directory / "network.txt").write_text("old")
    run_command("export fit --out network.txt --overwrite")
    nodes, edges = (directory / "network.txt").read_text().split("\n\n")
    assert nodes.split() == ["7,b.org", "12,c.net", "30,a.com", "31,added"]
    assert any(line.startswith("30,7,") for line in edges.split())


def test_a_snap_export_keeps_ids_that_are_the_names(fit, directory):
    nodes = pd.Series(["5", "x", "100", "20"]).to_numpy(object)
    replace(fit, cascades=replace(fit.cascades, nodes=nodes, numbers=None)).export("network.txt")
    assert (directory / "network.txt").read_text().startswith("5,5\n20,20\n100,100\n101,x\n\n")


def test_report_renews_only_its_own_page(directory):
    path = directory / "fit" / "report.html"
    path.write_text("mine")
    with pytest.raises(tc.InputError, match=r"report\.html exists"):
        run_command("report fit")
    run_command("report fit --overwrite")
    assert run_command("report fit").exit_code == 0


def test_check_keeps_edits_to_the_fits_files(directory, monkeypatch):
    checks = {"chains": {"verdict": "yes"}}

    def record_checks(fit, **options):
        fit.info["checks"] = checks
        return pd.DataFrame({"check": ["chains"]})

    monkeypatch.setattr(tc.Fit, "check", record_checks)
    nodes_path, summary_path = directory / "fit" / "nodes.csv", directory / "fit" / "fit.json"
    nodes_path.write_text("node,note\na.com,mine\n")
    summary_path.write_text(json.dumps(json.loads(summary_path.read_text()) | {"note": "mine"}))
    run_command("check fit")
    assert nodes_path.read_text() == "node,note\na.com,mine\n"
    assert json.loads(summary_path.read_text()).items() >= {"note": "mine", "checks": checks}.items()
    assert tc.load("fit").info["checks"] == checks
