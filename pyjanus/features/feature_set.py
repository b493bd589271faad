"""The FeatureSet: the methods that a description calls."""

import wave

import numpy as np

from pyjanus.corpus.samples import remove_offset
from pyjanus.features import windows
from pyjanus.features.evaluation import EvaluatedSet
from pyjanus.features.feature import Feature
from pyjanus.features.method import feature_method
from pyjanus.objects.marks import FilePath, command


class FeatureSet(EvaluatedSet):
    """Computes the features of one utterance at a time, by running a description."""

    adc2mel = feature_method(windows.adc2mel)
    spectrum = feature_method(windows.spectrum)

    @command("readADC")
    def read_adc(self, feature: str, file: FilePath, *, offset: int | str = 0) -> None:
        """Read audio."""
        self.note_file(file)
        with wave.open(str(file)) as audio:
            samples = np.frombuffer(audio.readframes(audio.getnframes()), "<i2").copy()
            rate = audio.getframerate() / 1000
        remove_offset(samples, None if offset == "mean" else int(offset))
        self[feature] = Feature(samples, self, rate, audio_rates=(rate,))
