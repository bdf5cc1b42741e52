"""Made-up messages whose words follow their topic mixes."""

import numpy as np

from tcascade.arrays import Array

LENGTH = 30
WORDS = {
    "sport": "match goal league coach striker stadium season referee trophy penalty keeper transfer",
    "cooking": "recipe oven garlic butter flour simmer sauce pepper dough roast lemon skillet",
    "space": "orbit rocket planet telescope galaxy comet astronaut lunar satellite nebula gravity probe",
    "music": "album guitar concert melody singer chorus piano lyrics drummer festival vinyl tempo",
    "money": "market shares bank inflation budget profit investor loan dividend currency savings bonds",
    "health": "doctor vaccine clinic sleep nurse therapy fever surgery symptom patient vitamin allergy",
    "travel": "flight hotel passport beach luggage airport island ferry museum hostel journey visa",
    "garden": "seeds compost roses soil prune tulips hedge greenhouse weeds orchard blossom lawn",
    "weather": "storm rain forecast thunder frost drought breeze snow humid cloud flood sunshine",
    "film": "actor director cinema script sequel trailer camera premiere studio scene villain comedy",
}


def made_up_text(topics: Array, rng: np.random.Generator) -> Array:
    """A message for each mix. Earlier words of a topic's list are more common, as in real text."""
    words = np.array([line.split() for line in WORDS.values()], object)
    counts = rng.multinomial(LENGTH, topics)
    topic = np.repeat(np.tile(np.arange(topics.shape[1]), len(topics)), counts.ravel()).reshape(-1, LENGTH)
    frequency = 1 / np.arange(3, words.shape[1] + 3)
    rank = rng.choice(words.shape[1], topic.shape, p=frequency / frequency.sum())
    return np.array([" ".join(row) for row in words[rng.permuted(topic, axis=1), rank]], object)
