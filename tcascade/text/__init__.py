"""From text to topic mixes and word vectors."""
