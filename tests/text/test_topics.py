import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import tcascade as tc
from tcascade.cli.topics import topics
from tcascade.text.topics import TopicModel
from tcascade.text.words import Vocabulary

ENGLISH = [
    "rocket orbit planet comet",
    "garlic butter oven flour",
    "guitar piano melody singer",
    "bank loan profit tax",
]
CHINESE = ["火箭 轨道 行星 卫星", "大蒜 黄油 烤箱 面粉", "吉他 钢琴 旋律 歌手"]


def corpus(themes, joint=" ", count=200):
    rng = np.random.default_rng(0)
    theme = rng.integers(len(themes), size=count)
    return [joint.join(rng.choice(themes[k].split(), 12)) for k in theme], theme


@pytest.fixture(scope="module")
def model():
    return TopicModel.learn(corpus(ENGLISH, " and the ")[0])


@pytest.mark.parametrize(("themes", "joint"), [(ENGLISH[:2], " "), (ENGLISH, ", "), (CHINESE, "")])
def test_planted_topics_and_their_number_are_found(themes, joint):
    texts, theme = corpus(themes, joint)
    model = TopicModel.learn(texts)
    assert len(model.names) == len(themes)
    for mix, k in zip(model.transform(texts), theme, strict=True):
        assert set(model.names[mix.argmax()].split("_")) <= set(themes[k].split())


def test_the_order_of_texts_does_not_matter():
    texts = corpus(ENGLISH)[0]
    assert np.array_equal(TopicModel.learn(texts, 3).topics, TopicModel.learn(texts[::-1], 3).topics)


def test_new_mixed_and_empty_text(model):
    mixes = model.transform(["Rockets, ORBITS and planets; garlic, butter, flour", "", None, "zebra"])
    assert np.sort(mixes[0])[-2:] == pytest.approx([0.5, 0.5], abs=0.03)
    assert (mixes[1:] == model.mean_mix).all()
    assert model.transform([]).shape == (0, 4)


def test_a_restored_model_is_the_same(model):
    assert all(values.dtype != object for values in model.arrays().values())
    restored = TopicModel.restore(model.arrays())
    assert restored.names == model.names
    assert np.array_equal(restored.transform(ENGLISH), model.transform(ENGLISH))


@pytest.mark.parametrize("texts", [[], ["", None], ["the and of", "the"], ["one-off words only"]])
def test_text_with_nothing_to_learn(texts):
    with pytest.raises(tc.InputError, match="too few"):
        TopicModel.learn(texts)
    assert Vocabulary.learn(texts).counts(["rocket"]).shape == (1, 0)


def test_a_tiny_corpus():
    assert TopicModel.learn(["rocket orbit", "rocket orbit"]).transform(["rocket"]).sum() == pytest.approx(1)


def test_word_counts():
    vocabulary = Vocabulary.learn(
        ["The rockets, a rocket's orbit: http://a.b/c", "rockets orbited 2024 moon"], 2
    )
    assert vocabulary.words.tolist() == ["orbit", "rockets"]
    assert vocabulary.counts(["Orbiting rocket, ROCKET", "moon"]).toarray().tolist() == [[1, 2], [0, 0]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("die Häuser und das Haus und die Häuser", ["häuser"]),
        ("क्रिकेट और क्रिकेट का मैदान", ["क्रिकेट", "मैदान"]),
        ("東京のロケット", ["ロケット", "東京"]),
        ("김치 로켓", ["김치", "로켓"]),
    ],
)
def test_other_languages(text, words):
    assert Vocabulary.learn([text], 1).words.tolist() == words


def test_the_command_writes_tables_that_read_back(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts, theme = corpus(ENGLISH[:2], count=60)
    pd.DataFrame({"cascade": range(60), "node": theme, "time": 0}).to_csv("events.csv")
    pd.DataFrame({"cascade": range(60), "text": texts}).to_csv("text.csv")
    app = typer.Typer()
    app.command()(topics)
    arguments = ["events.csv", "--text", "text.csv", "--out", "out", "--n-topics", "2"]
    assert "rocket" in CliRunner().invoke(app, arguments).stdout
    read = tc.read_cascades("events.csv", topics="out/topics.csv", preferences="out/preferences.csv")
    assert read.preferences.max(1).min() > 0.95
    assert tuple(pd.read_csv("out/words.csv").topic.unique()) == read.topic_names
    assert "`overwrite=True`" in str(CliRunner().invoke(app, arguments).exception)
