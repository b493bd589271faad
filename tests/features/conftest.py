import wave

import numpy as np
import pytest

from pyjanus import FeatureSet


@pytest.fixture
def record_wav():
    """Write seeded, speech-like samples with the standard library, and return them."""

    def write(name, length=8000, rate=16000, seed=0):
        noise = np.random.default_rng(seed).normal(0, 300, length)
        samples = (np.convolve(noise, [1, 2, 3, 2, 1], "same") + 40).astype("<i2")
        with wave.open(str(name), "wb") as file:
            file.setparams((1, 2, rate, 0, "NONE", ""))
            file.writeframes(samples.tobytes())
        return samples

    return write


@pytest.fixture
def fs():
    return FeatureSet()


@pytest.fixture
def front_end(janus, record_wav):
    """An interpreter with a set `fs` that makes MSC of a.wav and b.wav."""
    record_wav("a.wav")
    record_wav("b.wav", seed=1)
    janus.eval("""
        FeatureSet fs
        fs setAccess {lappend accessList [list FILE $arg(utt).wav]}
        fs setDesc {
            $fes readADC ADC $arg(FILE) -offset mean
            $fes adc2mel MSC ADC 16ms
        }
    """)
    return janus
