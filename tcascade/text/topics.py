"""Topics learned from raw text, which then give a mix for any text."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.content import MAX_TOPICS
from tcascade.errors import InputError
from tcascade.text import lda
from tcascade.text.words import Texts, Vocabulary

MAX_TEXTS = 200_000  # learning reads a random sample beyond this


@dataclass(frozen=True, eq=False, repr=False)
class TopicModel:
    """Topics from latent Dirichlet allocation. `learn` makes one, and `transform` gives the topic mix of a text."""

    vocabulary: Vocabulary
    topics: Array  # (K, words), rows sum to 1
    mean_mix: Array  # (K,), for a text with no known word

    def __repr__(self) -> str:
        return f"<TopicModel: {', '.join(self.names)}>"

    @classmethod
    def learn(cls, texts: Texts, n_topics: int | None = None, seed: int = 0) -> Self:
        """Learn from `texts`, in any order. `n_topics` is chosen unless given, and `seed` seeds the sampler."""
        if n_topics is not None and not 1 <= n_topics <= MAX_TOPICS:
            raise InputError(f"--n-topics must be from 1 to {MAX_TOPICS:,}, not {n_topics}")
        rng = np.random.default_rng(seed)
        sample = rng.permutation(pd.Series(texts, dtype=object).dropna().sort_values().to_numpy(copy=True))[
            :MAX_TEXTS
        ]
        vocabulary = Vocabulary.learn(sample, min_count=int(np.clip(len(sample) // 400, 2, 5)))
        if len(vocabulary) < 2:
            raise InputError(
                "the text has too few repeated words to learn topics from; give --topics, or no --text"
            )
        counts = vocabulary.counts(sample)
        counts = counts[np.diff(counts.indptr) > 0]
        topics = lda.learn_topics(counts, n_topics or lda.choose_size(counts, rng), rng)
        return cls(vocabulary, topics, lda.mixes(counts[:5000], topics).mean(0))

    def transform(self, texts: Texts) -> Array:
        """(texts, topics) mixes. Empty or missing text, or text with no known word, gets the mean mix."""
        counts = self.vocabulary.counts(texts)
        return np.where(np.diff(counts.indptr)[:, None] > 0, lda.mixes(counts, self.topics), self.mean_mix)

    def apply(self, cascades: Cascades) -> Cascades:
        """The cascades with the topics of their text."""
        texts = np.full(len(cascades), "") if cascades.text is None else cascades.text
        return replace(cascades, topics=self.transform(texts), topic_names=self.names)

    def _ranking(self) -> Array:
        """Words that are both common in a topic and rare outside it come first."""
        relevance = np.log(self.topics) - 0.4 * np.log(self.mean_mix @ self.topics)
        return np.argsort(-relevance, axis=1, kind="stable")

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Each topic's top three words, as in `rocket_orbit_planet`."""
        names = ["_".join(words) for words in self.vocabulary.words[self._ranking()[:, :3]]]
        return tuple(f"{name}_{k + 1}" if name in names[:k] else name for k, name in enumerate(names))

    def words(self, top: int = 10) -> pd.DataFrame:
        """`topic,word,probability` for each topic's `top` words, best first."""
        ranking = self._ranking()[:, :top]
        return pd.DataFrame(
            {
                "topic": np.repeat(self.names, ranking.shape[1]),
                "word": self.vocabulary.words[ranking.ravel()],
                "probability": np.take_along_axis(self.topics, ranking, 1).ravel(),
            }
        )

    def arrays(self) -> dict[str, Array]:
        return self.vocabulary.arrays() | {"topics": self.topics, "mean_mix": self.mean_mix}

    @classmethod
    def restore(cls, arrays: dict[str, Array]) -> Self:
        return cls(Vocabulary.restore(arrays), arrays["topics"], arrays["mean_mix"])
