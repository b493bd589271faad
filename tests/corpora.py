"""Making small corpora, and reading the workspace `ws` that they are imported into."""

import os
from pathlib import Path

import numpy as np
import soundfile

from pyjanus import DBase


def put(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, encoding="utf-8", newline="")


def sound(name, seconds=0.5, rate=16000, channels=1):
    """A tone of 440 Hz in the first channel, 880 Hz in the second."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    phases = np.outer(np.arange(round(seconds * rate)) / rate, 2 * np.pi * 440 * np.arange(1, channels + 1))
    soundfile.write(name, (8000 * np.sin(phases)).astype(np.int16), rate)


def pitch(key):
    samples, rate = soundfile.read(f"ws/data/audio/{key}.wav")
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples)


def words_of(name):
    return Path("ws", name).read_text(encoding="utf-8").split()


def table(name):
    return [line.split("\t") for line in Path("ws", name).read_text(encoding="utf-8").splitlines()]


def records(field):
    return {key: record[field] for key, record in DBase("ws/prepare/dbase.dat").items()}


def evaluate_all(janus):
    """Load every description, and return the number of frames of each utterance."""
    os.makedirs("ws/step")
    counts = janus.eval("""
        set held [read [set channel [open ws/prepare/testIDs]]]; close $channel
        cd ws/step
        [FeatureSet fs] setDesc @../prepare/featdesc; fs setAccess @../prepare/feataccess
        [Phones phones] read ../prepare/phones; Tags tags; PhonesSet sets
        [Dictionary words phones tags] read ../prepare/dict
        [CodebookSet cbs fs] read ../inienv/cbs-desc; [DistribSet dss cbs] read ../inienv/dss-desc
        [Tree dst phones sets tags dss] read ../inienv/tree-desc
        SenoneSet sns [DistribStream stream dss dst]; [TmSet tms] read ../prepare/trans
        [TopoSet tps sns tms] read ../prepare/topoSet; [Tree ttree phones sets tags tps] read ../prepare/topoTree
        HMM hmm words [AModelSet amo ttree ROOT]
        [DBase db] open ../prepare/dbase.dat ../prepare/dbase.idx
        lmap utt [db] {
            makeArray info [db get $utt]; if {$utt ni $held} { hmm make $info(text) -optWord $ }
            fs eval [db get $utt]; fs:MSC configure -frameN
        }""")
    janus["fs"].frames("MSC")
    os.chdir("../..")
    return list(map(int, counts.split()))
