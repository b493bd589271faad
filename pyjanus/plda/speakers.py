"""Streaming a table of vectors through a front, into the statistics of its speakers."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from pyjanus.errors import JanusError, log
from pyjanus.kaldi.given_lists import Listing, is_keyed, listing_title, speakers_from
from pyjanus.kaldi.vectors import Vectors, VectorTable, read_vector_blocks, title_of
from pyjanus.lda.scatter import NamedStatistics
from pyjanus.lda.statistics import ClassStatistics
from pyjanus.objects.progress import progress
from pyjanus.plda.front import Front


def fronted_blocks(source: Vectors, front: Front) -> Iterator[VectorTable]:
    for keys, vectors in read_vector_blocks(source):
        front.check_input(vectors.shape[1], f"{title_of(source)}: {keys[0]}")
        yield VectorTable(keys, front.apply(vectors))


def speaker_statistics(source: Vectors, utt2spk: Listing, front: Front) -> NamedStatistics:
    """Stream a table into the statistics of the speakers that have vectors in it."""
    utterances, indices, names = speakers_from(utt2spk)
    speaker_of: dict[str, int] = {}
    position = 0
    statistics, skipped, first_skipped = ClassStatistics.empty(0), 0, ""
    with progress("vectors", len(utterances)) as advance:
        for keys, vectors in fronted_blocks(source, front):
            statistics = statistics if statistics.dim else ClassStatistics.empty(vectors.shape[1], len(names))
            # The two files are nearly always in the same order, and then no key need be looked up.
            position += len(keys)
            if keys == utterances[position - len(keys) : position]:
                classes = indices[position - len(keys) : position]
            else:
                speaker_of = speaker_of or dict(zip(utterances, indices.tolist(), strict=True))
                classes = np.fromiter(map(speaker_of.get, keys, repeat(-1)), np.int32, len(keys))
            if not (listed := classes >= 0).all():
                first_skipped = first_skipped or keys[listed.argmin()]
                skipped += len(keys) - int(listed.sum())
                vectors, classes = vectors[listed], classes[listed]
            statistics.add(vectors, classes)
            advance(len(classes))
    title, listing, used = title_of(source), listing_title(utt2spk, "utt2spk"), round(statistics.weight)
    if not is_keyed(utt2spk) and not position == used == len(utterances):
        raise JanusError(
            f"a list of speakers goes with a matrix of as many rows, but there are {len(utterances)} for {position}"
            " vectors; for vectors with keys, give a mapping from keys to speakers"
        )
    if not used:
        raise JanusError(f"{listing} names no key of {title}, whose first is {first_skipped}")
    if skipped:
        log.warning("%s: left out %d vectors that %s does not name, such as %s", title, skipped, listing, first_skipped)
    if used < len(utterances):
        log.info("%s has vectors for %d of the %d utterances in %s", title, used, len(utterances), listing)
    seen = np.flatnonzero(statistics.counts)
    return NamedStatistics([names[speaker] for speaker in seen.tolist()], statistics.select(seen))
