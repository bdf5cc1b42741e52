"""A fit that starts from an earlier one."""

import pandas as pd
import pytest
from hazard_support import f1, pairs, small_network
from typer.testing import CliRunner

import tcascade as tc
from tcascade.cli.main import app


def test_an_update_finds_the_network_and_names_just_the_new_edge(tmp_path):
    world = small_network()
    old, truth = world.cascades.events(), world.edges
    source = old.node[0]
    followers = old[old.node == source][:25].assign(node="newcomer", time=lambda rows: rows.time + 0.8)
    pd.concat([old, followers]).to_csv(tmp_path / "all.csv", index=False)
    earlier = tc.fit(tc.read_cascades(old, window=2.5), kernel="rayleigh", chains=2, draws=30)
    earlier.save(tmp_path / "fit")
    command = f"fit {tmp_path}/all.csv --window 2.5 --from {tmp_path}/fit --out {tmp_path}/fit --overwrite"
    assert "1 edge appeared and 0 vanished" in CliRunner().invoke(app, command).output
    later = tc.load(tmp_path / "fit")
    assert later.info["options"] == earlier.info["options"] | {"model": "netrate"}
    assert f1(later.edges(), truth) > f1(earlier.edges(), truth) - 0.03 > 0.85
    assert pairs(later.changes()) == {(source, "newcomer")}
    with pytest.raises(tc.InputError, match="give the old events with the new"):
        earlier.update(old.assign(cascade="new" + old.cascade))
