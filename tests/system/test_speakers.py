import numpy as np

from pyjanus.system.speakers import Clip, sections


def test_a_long_recording_is_divided_where_its_speaker_changes():
    random, lengths = np.random.default_rng(0), [7000, 4000, 9000, 2500, 8000]
    frames = np.concatenate([random.normal(size=(length, 13)) + random.normal(size=13) for length in lengths])
    clips = [Clip(first, first + 500) for first in range(0, len(frames), 500)]
    found = list(sections(clips, frames))
    assert sum(found, []) == clips
    assert [section[-1].stop for section in found] == np.cumsum(lengths).tolist()
