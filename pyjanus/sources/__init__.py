"""Finding the utterances of a corpus, in the layouts that corpora come in."""
