"""A question is never answered as if it were another."""

from types import SimpleNamespace

import pandas as pd
import pytest

import tcascade as tc
from tcascade.questions.asking import topic_index

NAMES = ("non-rumor", "unverified", "smoke-free", "rocket_orbit_planet", "Civil Rights", "Civil Law")
FIT = SimpleNamespace(cascades=SimpleNamespace(topic_names=NAMES))


@pytest.mark.parametrize("typed", ["rumor", "verified", "smoke", "civil", "bit", ""])
def test_a_part_that_is_not_plainly_one_topics_is_refused(typed):
    with pytest.raises(tc.InputError, match="does not name one topic"):
        topic_index(FIT, typed)


def test_a_plain_part_is_taken_and_said(caplog):
    caplog.set_level("INFO", "tcascade")
    assert [topic_index(FIT, typed) for typed in ("NON-RUMOR", "orbit", "rights")] == [0, 3, 4]
    assert "'rocket_orbit_planet'" in caplog.text


def test_the_chance_that_an_edge_exists_is_no_chance_of_firing():
    edges = pd.DataFrame({"source": ["a"], "target": ["b"], "probability": [1.0], "transmissions": [3.0]})
    with pytest.raises(tc.InputError, match="chance that an edge exists"):
        tc.ic_sizes(edges, ["a"])
