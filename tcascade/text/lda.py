"""Latent Dirichlet allocation: tomotopy learns the topics, and held-out words choose how many."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tcascade.arrays import Array, batches
from tcascade.progress import track

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MIX_PRIOR = 0.1  # short texts are mostly about one thing
WORD_PRIOR = 0.02
USUAL_SIZES = (2, 3, 4, 5, 6, 8, 10, 12)
LARGE_SIZES = (16, 20, 25, 32)
CLEAR_GAIN = 0.75  # per word and unit of log K; topics with no word in common would gain 1
WORDS_TO_CHOOSE, WORDS_TO_LEARN = 100_000, 1_000_000


def _sample(counts: csr_array, words: int, rng: np.random.Generator) -> csr_array:
    """Texts in random order, up to about so many words."""
    order = rng.permutation(counts.shape[0])
    return counts[order[: max(200, np.searchsorted(np.cumsum(counts.sum(1)[order]), words))]]


def _tokens(counts: csr_array) -> tuple[Array, Array]:
    """The text and the word of every use of a word."""
    text = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    return np.repeat(text, counts.data.astype(int)), np.repeat(counts.indices, counts.data.astype(int))


def _sweeps(counts: csr_array, visits: float) -> int:
    """How many sweeps visit so many words: a small corpus needs more of them, and can afford them."""
    return int(np.clip(visits / counts.sum(), 100, 600))


def _gibbs(counts: csr_array, size: int, sweeps: int, starts: int, rng: np.random.Generator) -> Array:
    """(topics, words) probabilities, from the likeliest of several short runs, carried on."""
    import tomotopy

    text, word = _tokens(counts)
    texts = [each.tolist() for each in np.split(word.astype(str), np.flatnonzero(np.diff(text)) + 1)]
    models = []
    for seed in rng.integers(2**31, size=starts).tolist():
        model = tomotopy.LDAModel(k=size, alpha=MIX_PRIOR, eta=WORD_PRIOR, seed=seed)
        model.optim_interval = 0
        for each in texts:
            model.add_doc(each)
        for _ in range(5):  # in short calls, which Ctrl-C can come between
            model.train(sweeps // 20, workers=1)  # more workers would make the result depend on their number
        models.append(model)
    model = max(models, key=lambda each: each.ll_per_word)
    columns, uses = np.array(list(model.used_vocabs), int), np.zeros((size, counts.shape[1]))
    for step in range(15):
        model.train(sweeps // 20, workers=1)
        if step >= 5:
            uses[:, columns] += [model.get_topic_word_dist(k, normalize=False) for k in range(size)]
    uses = np.maximum(uses / 10, WORD_PRIOR)
    uses = uses[np.argsort(-uses.sum(1), kind="stable")]
    return uses / uses.sum(1, keepdims=True)


def mixes(counts: csr_array, topics: Array) -> Array:
    """Each text's mix, by EM with the topics fixed. It depends on no other text, and on no seed."""
    found = np.full((counts.shape[0], len(topics)), 1 / len(topics))
    for rows in batches(np.diff(counts.indptr) * len(topics), 2**20):
        part, mix = counts[rows], found[rows]
        ratio, chance, lengths = part.copy(), topics.T[part.indices], np.diff(part.indptr)
        for _ in range(25):
            ratio.data = part.data / np.einsum("ik,ik->i", np.repeat(mix, lengths, axis=0), chance)
            mix = mix * (ratio @ topics.T) + MIX_PRIOR
            mix /= mix.sum(1, keepdims=True)
        found[rows] = mix
    return found


class _Completion:
    """Learn on four texts in five; in the others, predict a third of the words from the rest."""

    def __init__(self, counts: csr_array, rng: np.random.Generator) -> None:
        counts = _sample(counts, WORDS_TO_CHOOSE, rng)
        cut = -(-counts.shape[0] // 5)
        self.train, self.shown, self.rng = counts[cut:], counts[:cut], rng
        hidden = self.shown.copy()
        hidden.data = rng.binomial(hidden.data.astype(int), 1 / 3).astype(float)
        self.shown, (self.text, self.word) = self.shown - hidden, _tokens(hidden)

    def score(self, size: int) -> Array:
        """The log-probability of each hidden word."""
        topics = _gibbs(self.train, size, _sweeps(self.train, 1e7), 2, self.rng)
        return np.log(np.einsum("ik,ik->i", mixes(self.shown, topics)[self.text], topics.T[self.word]))


def choose_size(counts: csr_array, rng: np.random.Generator) -> int:
    """The fewest topics that predict about as well as any number up to 12; more only for a clear gain."""
    test = _Completion(counts, rng)
    if len(test.word) < 10 or not test.train.nnz:
        return USUAL_SIZES[0]
    scores = {}
    for size in track(USUAL_SIZES, "Choosing topics", len(USUAL_SIZES)):
        scores[size] = test.score(size)
        best = max(scores.values(), key=np.mean)
        if len(scores) > 3 and _close(list(scores.values())[-3], best):  # two more sizes have added nothing
            break
    size = next(size for size, score in scores.items() if _close(score, best))
    for larger in LARGE_SIZES if size == USUAL_SIZES[-1] else ():
        scores[larger] = test.score(larger)
        if np.mean(scores[larger] - scores[size]) < CLEAR_GAIN * np.log(larger / size):
            break
        size = larger
    return size


def _close(score: Array, best: Array) -> bool:
    """Within two standard errors, or 2% in perplexity."""
    loss = best - score
    return bool(loss.mean() <= max(2 * loss.std() / np.sqrt(len(loss)), 0.02))


def learn_topics(counts: csr_array, size: int, rng: np.random.Generator) -> Array:
    """(topics, words) probabilities, the most used topic first."""
    counts = _sample(counts, WORDS_TO_LEARN, rng)
    return _gibbs(counts, size, _sweeps(counts, 4e7), 3, rng)
