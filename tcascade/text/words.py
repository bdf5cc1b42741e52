"""Text as word counts, in any language: stop words out, stems in, rare words out."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Texts = Sequence[str | None] | Array | pd.Series

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3400-\u9fff\U00020000-\U0003134f"  # Thai to Chinese
RUNS = re.compile(f"(?P<unspaced>[{UNSPACED}]+)|[^{UNSPACED}\u3040-\u309f]+")  # hiragana is mostly grammar
NOT_WORDS = r"https?://[!-~]+|www\.[!-~]+|&\w+;|['’](s|t|d|m|ll|re|ve)\b|\b(url|rt)\b"
STEMMERS = {
    "en": "porter",
    "de": "german",
    "fr": "french",
    "es": "spanish",
    "pt": "portuguese",
    "it": "italian",
    "nl": "dutch",
    "sv": "swedish",
    "da": "danish",
    "no": "norwegian",
    "fi": "finnish",
    "ru": "russian",
    "tr": "turkish",
    "ar": "arabic",
    "hu": "hungarian",
    "ro": "romanian",
    "el": "greek",
    "hi": "hindi",
}
LONGEST = 60
LANGUAGE_SHARE = 0.05  # of all words, that a language's stop words must make up for it to count as present


def _pieces(token: str) -> list[str]:
    """The words in a run of letters. Scripts without spaces give overlapping pairs of characters."""
    if token.isascii():
        return [token] if 1 < len(token) <= LONGEST and not token.isdigit() else []
    pieces = []
    for run in RUNS.finditer(token):
        if run.lastgroup:
            starts = [k for k, char in enumerate(run[0]) if not k or unicodedata.category(char)[0] != "M"]
            bounds = [*starts, len(run[0])]
            pieces += [run[0][a:b] for a, b in zip(bounds, bounds[2:], strict=False)] or [run[0]]
        elif 1 < len(run[0]) <= LONGEST and not run[0].isdigit():
            pieces.append(run[0])
    return pieces


def _tally(rows: Array, columns: Array, shape: tuple[int, int]) -> csr_array:
    from scipy.sparse import csr_array

    known = columns >= 0
    return csr_array((np.ones(known.sum()), (rows[known], columns[known])), shape=shape)


def _word_counts(texts: Texts) -> tuple[csr_array, Array]:
    """Counts of every word as spelled, and the words. Python sees each distinct run of letters only once."""
    text = pa.array(np.asarray(texts, object), pa.large_string(), from_pandas=True).fill_null("")
    text = pc.replace_substring_regex(pc.utf8_lower(pc.utf8_normalize(text, "NFKC")), NOT_WORDS, " ")
    runs = pc.utf8_split_whitespace(pc.replace_substring_regex(text, r"[^\pL\pM\pN ]+|\x{FE0F}", " "))
    coded = runs.flatten().dictionary_encode()
    pieces = [_pieces(unicodedata.normalize("NFC", token)) for token in coded.dictionary.to_pylist()]
    codes, words = pd.factorize(np.array([word for each in pieces for word in each], object), sort=True)
    by_text = _tally(
        pc.list_parent_indices(runs).to_numpy(), coded.indices.to_numpy(), (len(text), len(pieces))
    )
    owner = np.repeat(np.arange(len(pieces)), [len(each) for each in pieces]) if pieces else codes
    return by_text @ _tally(owner, codes, (len(pieces), len(words))), words


def _languages(words: Array, uses: Array) -> tuple[str, Array]:
    """The main language, and which words are stop words in it, in another that is present, or in English."""
    import stopwordsiso

    index, lists = pd.Index(words, dtype=object), {}
    for language in sorted(stopwordsiso.langs(), key=lambda code: (code != "en", code)):
        lists[language] = index.isin(stopwordsiso.stopwords(language))
    present: list[str] = []
    stop = np.zeros(len(words), bool)
    while True:
        shares = {language: uses[found & ~stop].sum() for language, found in lists.items()}
        language = max(shares, key=shares.__getitem__)
        if shares[language] <= LANGUAGE_SHARE * uses.sum():
            return (present or ["en"])[0], stop | lists["en"]
        present.append(language)
        stop |= lists[language]


def _stems(words: Array, stemmer: str) -> Array:
    import snowballstemmer

    return np.array(snowballstemmer.stemmer(stemmer).stemWords(words), object) if stemmer else words


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The words that count. Each column stands for one stem, and shows as its commonest spelling."""

    words: Array
    stems: Array
    stemmer: str  # a Snowball algorithm, or "" for none
    stop_words: Array  # those that share a stem with a word that counts

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def learn(cls, texts: Texts, min_count: int = 5) -> Self:
        """Keep the stems that are used at least `min_count` times. There may be none."""
        import stopwordsiso

        counts, words = _word_counts(texts)
        uses = counts.sum(0)
        language, stop = _languages(words, uses)
        stemmer = STEMMERS.get(language, "")
        found = pd.DataFrame(
            {"word": words[~stop], "stem": _stems(words[~stop], stemmer), "uses": uses[~stop]}
        )
        found = found.sort_values("uses", ascending=False, kind="stable")
        kept = found.groupby("stem").agg({"word": "first", "uses": "sum"}).query("uses >= @min_count")
        stems = kept.index.to_numpy(object)
        stop_words = np.array(sorted({*words[stop], *stopwordsiso.stopwords(["en", language])}), object)
        clash = pd.Index(_stems(stop_words, stemmer)).isin(stems)
        return cls(kept["word"].to_numpy(object), stems, stemmer, stop_words[clash])

    def counts(self, texts: Texts) -> csr_array:
        """(texts, words). Words outside the vocabulary are ignored, so a row may be all zeros."""
        counts, words = _word_counts(texts)
        column = pd.Index(self.stems, dtype=object).get_indexer(_stems(words, self.stemmer))
        column[pd.Index(words, dtype=object).isin(self.stop_words)] = -1
        counts = counts @ _tally(np.arange(len(words)), column, (len(words), len(self)))
        counts.sort_indices()
        return counts

    def arrays(self) -> dict[str, Array]:
        return {name: np.array(values, str) for name, values in vars(self).items()}

    @classmethod
    def restore(cls, arrays: dict[str, Array]) -> Self:
        words, stems, stop_words = (arrays[name].astype(object) for name in ("words", "stems", "stop_words"))
        return cls(words, stems, str(arrays["stemmer"]), stop_words)
