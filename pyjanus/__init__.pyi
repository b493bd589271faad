# Written by `python docs/generate.py`; do not edit.
# ruff: noqa: I001

from pyjanus.acoustic.phone_models import AModelSet
from pyjanus.adaptation.adapter import Adapter
from pyjanus.acoustic.codebooks import CodebookSet
from pyjanus.dbase.dbase import DBase
from pyjanus.matrices.matrix import DMatrix
from pyjanus.matrices.vector import DVector
from pyjanus.lexicon.dictionary import Dictionary
from pyjanus.acoustic.distributions import DistribSet
from pyjanus.acoustic.senones import DistribStream
from pyjanus.features.filterbank import FBMatrix
from pyjanus.matrices.matrix import FMatrix
from pyjanus.matrices.vector import FVector
from pyjanus.features.feature import Feature
from pyjanus.features.feature_set import FeatureSet
from pyjanus.features.store import FeatureStore
from pyjanus.decoder.search import FlatFwd
from pyjanus.workspace.bookkeeping import FolderLock
from pyjanus.alignment.hmm import HMM
from pyjanus.tcl.interpreter import Interpreter
from pyjanus.errors import JanusError
from pyjanus.errors import JanusExit
from pyjanus.objects.base import JanusObject
from pyjanus.decoder.ibis import LCMSet
from pyjanus.lda.lda import LDA
from pyjanus.decoder.ibis import LTree
from pyjanus.alignment.label_store import LabelStore
from pyjanus.decoder.lattice_objects import Lattice
from pyjanus.decoder.lattice_objects import LatticeSet
from pyjanus.decoder.ibis import LingKS
from pyjanus.decoder.language_model import Lm
from pyjanus.adaptation.ml_adapt import MLAdapt
from pyjanus.training.mllt import MLLT
from pyjanus.training.neural_net import NeuralNet
from pyjanus.objects.marks import Option
from pyjanus.decoder.ibis import PHMMSet
from pyjanus.plda.backend import PldaBackend as PLDA
from pyjanus.acoustic.ptrees import PTree
from pyjanus.acoustic.ptrees import PTreeSet
from pyjanus.alignment.path import Path
from pyjanus.lexicon.phones import Phones
from pyjanus.lexicon.phones import PhonesSet
from pyjanus.training.polyphones import PolyphoneSet
from pyjanus.acoustic.questions import QuestionSet
from pyjanus.decoder.ibis import RCMSet
from pyjanus.acoustic.trainable import RewriteSet
from pyjanus.decoder.ibis import SPass
from pyjanus.decoder.ibis import STree
from pyjanus.decoder.ibis import SVMap
from pyjanus.matrices.vector import SVector
from pyjanus.decoder.ibis import SVocab
from pyjanus.training.samples import SampleSet
from pyjanus.plda.scores import Scores
from pyjanus.decoder.search import Search
from pyjanus.acoustic.senones import SenoneSet
from pyjanus.adaptation.signal_adapt import SignalAdapt
from pyjanus.parallel.skips import SkipList
from pyjanus.features.speaker_norm import SpeakerNorm
from pyjanus.system.system import System
from pyjanus.lexicon.phones import Tags
from pyjanus.acoustic.topology import TmSet
from pyjanus.acoustic.topology import TopoSet
from pyjanus.training.passes import Trainer
from pyjanus.acoustic.tree import Tree
from pyjanus.decoder.search import TreeFwd
from pyjanus.acoustic.scoring import Utterance
from pyjanus.errors import UtteranceError
from pyjanus.decoder.vocab import Vocab
from pyjanus.adaptation.warp_picker import WarpPicker
from pyjanus.decoder.word_errors import WordErrors
from pyjanus.system.corpus import align_corpus
from pyjanus.objects.marks import command
from pyjanus.workspace.importer import import_corpus
from pyjanus.pickles import load_pickle
from pyjanus.objects.marks import option
from pyjanus.parallel.functions import parallel_map
from pyjanus.kaldi.tables import read_ark
from pyjanus.kaldi.vectors import read_vectors
from pyjanus.files.text import set_encoding
from pyjanus.system.corpus import transcribe_corpus
from pyjanus.kaldi.tables import write_ark

__version__: str
__all__ = [
    "AModelSet",
    "Adapter",
    "CodebookSet",
    "DBase",
    "DMatrix",
    "DVector",
    "Dictionary",
    "DistribSet",
    "DistribStream",
    "FBMatrix",
    "FMatrix",
    "FVector",
    "Feature",
    "FeatureSet",
    "FeatureStore",
    "FlatFwd",
    "FolderLock",
    "HMM",
    "Interpreter",
    "JanusError",
    "JanusExit",
    "JanusObject",
    "LCMSet",
    "LDA",
    "LTree",
    "LabelStore",
    "Lattice",
    "LatticeSet",
    "LingKS",
    "Lm",
    "MLAdapt",
    "MLLT",
    "NeuralNet",
    "Option",
    "PHMMSet",
    "PLDA",
    "PTree",
    "PTreeSet",
    "Path",
    "Phones",
    "PhonesSet",
    "PolyphoneSet",
    "QuestionSet",
    "RCMSet",
    "RewriteSet",
    "SPass",
    "STree",
    "SVMap",
    "SVector",
    "SVocab",
    "SampleSet",
    "Scores",
    "Search",
    "SenoneSet",
    "SignalAdapt",
    "SkipList",
    "SpeakerNorm",
    "System",
    "Tags",
    "TmSet",
    "TopoSet",
    "Trainer",
    "Tree",
    "TreeFwd",
    "Utterance",
    "UtteranceError",
    "Vocab",
    "WarpPicker",
    "WordErrors",
    "align_corpus",
    "command",
    "import_corpus",
    "load_pickle",
    "option",
    "parallel_map",
    "read_ark",
    "read_vectors",
    "set_encoding",
    "transcribe_corpus",
    "write_ark",
]
