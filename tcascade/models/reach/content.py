"""How alike two cascades are in what they say, in any language."""

import unicodedata

import numpy as np
from scipy import sparse

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.models.reach import loops

BUCKETS = 2**20
LONGEST_GRAM = 5
LONGEST_TEXT = 1000  # characters; the opening of a long text says what it is about
COMMON = 2000  # a gram in more texts than this, and in a tenth of them all, costs much and tells little


class Content:
    """Cosines to the training cascades, by TF-IDF over character n-grams and by topic mix."""

    def __init__(self, training: Cascades) -> None:
        grams = _grams(training)
        uses = np.bincount(grams.indices, minlength=BUCKETS)
        rarity = np.log((len(training) + 1) / (uses + 0.5))
        self._rarity = np.where(uses > max(COMMON, len(training) / 10), 0, rarity).astype(np.float32)
        self._texts = self._weigh(grams).T.tocsr()
        self._topics = None if training.topics is None else np.sqrt(training.topics)

    def likeness(self, cascades: Cascades) -> tuple[Array, Array]:
        """Two (cascades, training cascades) arrays, for text and for topics; 0 where either side has none."""
        by_text = np.zeros((len(cascades), self._texts.shape[1]), np.float32)
        if cascades.text is not None:
            first, same = np.unique(cascades.text, return_index=True, return_inverse=True)[1:]
            grams = self._weigh(_grams(cascades.select(first)))
            loops.add_product(_parts(grams), _parts(self._texts), by_text)
            by_text = by_text[same]
        if self._topics is None or cascades.topics is None:
            return by_text, np.zeros_like(by_text)
        return by_text, (np.sqrt(cascades.topics) @ self._topics.T).astype(np.float32)

    def _weigh(self, grams: sparse.csr_array) -> sparse.csr_array:
        grams.data = (1 + np.log(grams.data)) * self._rarity[grams.indices]
        grams.eliminate_zeros()
        grams.data /= np.repeat(np.sqrt((grams * grams).sum(axis=1)), np.diff(grams.indptr))
        return grams


def _parts(matrix: sparse.csr_array) -> tuple[Array, Array, Array]:
    return matrix.indptr, matrix.indices, matrix.data


def _grams(cascades: Cascades) -> sparse.csr_array:
    """Counts of hashed n-grams. With no vocabulary to build or store, all texts are hashed at once."""
    texts = [] if cascades.text is None else [_plain(text) for text in cascades.text]
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), np.uint32)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), np.array([len(text) for text in texts], int))
    counts = sparse.csr_array((len(cascades), BUCKETS), dtype=np.float32)
    hashes = np.zeros(len(codes) + 1, np.uint64)
    for n in range(LONGEST_GRAM):
        hashes = (hashes[:-1] + codes[n:]) * np.uint64(0x9E3779B97F4A7C15)
        whole = owner[: len(hashes)] == owner[n:]
        where = owner[n:][whole], ((hashes[whole] >> np.uint64(40)) % BUCKETS).astype(np.int32)
        counts += sparse.csr_array((np.ones(whole.sum(), np.float32), where), counts.shape)
    return counts


def _plain(text: str) -> str:
    words = unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).casefold().split()
    return f" {' '.join(words)} " if words else ""
