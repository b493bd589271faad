"""Opens the pickles of release 0.1.0. No other module knows how its objects were laid out."""

import pickle
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from pyjanus.acoustic.distributions import Distrib, DistribSet, Kept
from pyjanus.acoustic.items import ITEM, PathItems
from pyjanus.acoustic.phone_models import AModel, AModelSet
from pyjanus.acoustic.senones import SenoneSet
from pyjanus.acoustic.tree import Tree
from pyjanus.acoustic.tree_nodes import Node, TreeNode
from pyjanus.alignment.graph import PhoneGraph, StateGraph
from pyjanus.alignment.hmm import HMM
from pyjanus.dbase.dbase import DBase
from pyjanus.decoder.hypotheses import HypoList
from pyjanus.decoder.search import Search
from pyjanus.decoder.vocab import Vocab
from pyjanus.features.evaluation import EvaluatedSet
from pyjanus.features.store import FeatureStore
from pyjanus.files import FilePath
from pyjanus.files.compression import open_binary
from pyjanus.lda.scatter import ScatterClasses
from pyjanus.lda.statistics import ClassStatistics, Gathering
from pyjanus.lexicon.phones import PhonesSet
from pyjanus.matrices.blocks import Waiting
from pyjanus.objects.sets import DescribedSet, Revision
from pyjanus.plda.adaptation import PldaUnsupervisedAdaptor
from pyjanus.plda.backend import PldaBackend
from pyjanus.plda.stats import PldaStats
from pyjanus.training.samples import SampleSet

Attributes = dict[str, Any]

MOVED = {
    "objects.errors": "errors",
    "corpus.dbase": "dbase.dbase",
    "corpus.records": "dbase.records",
    "corpus.vector_tables": "kaldi.vectors",
    "decoder.ngrams": "language.ngrams",
    "alignment.items": "acoustic.items",
    "training.system": "system.system",
}
GONE = "features.fingerprint", "features.script_state"


def load_pickle(file: FilePath) -> Any:
    """Load a pickle that release 0.1.0 wrote. Like any pickle it can run code, so it must be one that you trust."""
    with open_binary(file) as stream:
        unpickler = _Unpickler(stream)
        loaded = unpickler.load()
    for kind, mark, upgrade in _UPGRADES:
        for each, state in unpickler.states:
            if isinstance(each, kind) and (mark[1:] not in state if mark[0] == "-" else mark in state):
                upgrade(each, vars(each))
    return loaded


class _Gone:
    """Stands in for a cache whose class is no more."""

    def __init__(self, *arguments: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream)
        self.states: list[tuple[Any, Attributes]] = []

    def find_class(self, module: str, name: str) -> Any:
        old = module.removeprefix("pyjanus.")
        if old != module and old in GONE:
            return _Gone
        found = super().find_class(f"pyjanus.{MOVED.get(old, old)}" if old != module else module, name)
        if not (isinstance(found, type) and issubclass(found, tuple(kind for kind, _, _ in _UPGRADES))):
            return found

        def take_state(instance: Any, state: Attributes) -> None:
            # Objects refer to each other in circles, so none can be upgraded until all are there.
            instance.__class__ = found
            vars(instance).update(state)
            self.states.append((instance, state))

        return type(name, (found,), {"__setstate__": take_state, "__slots__": ()})


def _graph(graph: StateGraph, state: Attributes) -> None:
    state.pop("arcs", None)
    if "sizes" not in state:
        state.update(_contexts=[*map(list, graph.nodes)], sizes=np.diff(graph.first_state).tolist())


def _amodel_set(models: AModelSet, state: Attributes) -> None:
    kept = {name: state[name] for name in ("item", "_numbered")}
    AModelSet.__init__(models, state["tree"], state["root"])
    state.update(kept)


def _feature_set(features: EvaluatedSet, state: Attributes) -> None:
    state.update(kept={name: each for name, each in state["_items"].items() if not each.transient}, speaker="")


def _store(store: FeatureStore, state: Attributes) -> None:
    del state["_front_end"]
    FeatureStore.__init__(store, state["feature_set"], state["_feature"], state["_folder"])


def _gathered(_: Any, state: Attributes) -> None:
    """An LDA's batches had classes and weights, an adaptor's had weights, and a PldaStats' were its last speakers."""
    statistics, batches = state.pop("_statistics"), state.pop("_waiting")
    gathering = Gathering(statistics if statistics.dim else ClassStatistics.empty(state.get("dim", 0)))
    for number, batch in enumerate(batches, len(state.get("_sizes", ())) - len(batches)):
        if isinstance(batch, np.ndarray):
            batch = batch, np.full(len(batch), number), np.full(len(batch), state["_weights"][number])
        gathering.add(batch[0], batch[1] if len(batch) == 3 else np.zeros(len(batch[0]), int), batch[-1])
    state["_gathering"] = gathering


def _plda(plda: PldaBackend, state: Attributes) -> None:
    own = {name: state.pop(name) for name in ("model", "_front", "_raw_dim", "_fed_through")}
    speakers = ScatterClasses.__new__(ScatterClasses)
    vars(speakers).update(state)
    _gathered(speakers, vars(speakers))
    for each in speakers.values():
        each.owner = speakers
    state.clear()
    state.update(own, _speakers=speakers)


def _samples(_: SampleSet, state: Attributes) -> None:
    batches, state["_waiting"] = state["_waiting"], Waiting()
    for batch in batches:
        state["_waiting"].put(*batch)


def _search(search: Search, state: Attributes) -> None:
    tree_pass = state["tree_fwd"]
    Search.__init__(search, state["vocab"], state["lm"])
    search.tree_fwd = tree_pass


def _share_revision(attribute: str) -> Callable[[Any, Attributes], None]:
    def share(owner: Any, state: Attributes) -> None:
        for item in owner.values():
            setattr(item, attribute, owner.revision)

    return share


def _unwrap(attribute: str) -> Callable[[Any, Attributes], None]:
    """The set's items have become views of plain data."""
    return lambda _, state: state.update(
        _items={name: getattr(item, attribute) for name, item in state["_items"].items()}, _edits=-1
    )


_UPGRADES: list[tuple[type, str, Callable[[Any, Attributes], object]]] = [
    # In order: a class, the attribute that its old state has or ("-") lacks, and what to do.
    (DescribedSet, "-revision", lambda _, state: state.update(revision=Revision())),
    (PhonesSet, "-revision", _share_revision("revision")),
    (Vocab, "-revision", _share_revision("_revision")),
    (Distrib, "_count", lambda _, state: state.update(_kept=Kept(state["codebook"], state.pop("_count")))),
    (DistribSet, "-revision", _unwrap("_kept")),
    (
        TreeNode,
        "_model",
        lambda _, s: s.update(node=Node(s["name"], s.pop("asks"), s.pop("successors"), s.pop("_model"))),
    ),
    (Tree, "-revision", _unwrap("node")),
    (SenoneSet, "-revision", lambda _, state: state.update(_edits=-1)),
    (HMM, "_revision", lambda _, state: state.update(_edits=-1)),
    (
        AModel,
        "senones",
        lambda model, s: AModel.__init__(model, s["index"], s["senones"], s["transitions"], s["roots"]),
    ),
    (AModelSet, "_revision", _amodel_set),
    (PhoneGraph, "words", lambda _, state: state.update(vars(PhoneGraph(state["transcript"], state["words"])))),
    (StateGraph, "models", _graph),
    (PathItems, "table", lambda path, state: path.__setstate__({"table": state["table"].astype(ITEM)})),
    (EvaluatedSet, "-kept", _feature_set),
    (FeatureStore, "-_archive", _store),
    (DBase, "-_given", lambda _, state: state.update(_given=0)),
    (PldaBackend, "_waiting", _plda),
    (ScatterClasses, "_waiting", _gathered),
    (PldaStats, "_waiting", _gathered),
    (PldaUnsupervisedAdaptor, "_waiting", _gathered),
    (SampleSet, "_waiting_n", _samples),
    (Search, "-recogniser", _search),
    (HypoList, "-alternatives", lambda _, state: state.update(alternatives=[])),
]
