"""From features to words: the vocabulary, the beam search and the word error rate."""
