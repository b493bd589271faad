"""From features to words: vocabulary, language model, beam search, and the word error rate."""
