"""Senones: what an HMM state emits with. Each is one distribution from every stream."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.acoustic.distributions import DistribSet
from pyjanus.acoustic.items import PathItems
from pyjanus.acoustic.mixtures import Mixtures
from pyjanus.acoustic.scoring import MatrixScorer, Posteriors, Scorer, Utterance
from pyjanus.acoustic.trainable import TrainableSet
from pyjanus.acoustic.tree import Tree
from pyjanus.errors import JanusError, check_index
from pyjanus.features.evaluation import AnyRecord
from pyjanus.features.feature import Frames
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files.lists import Nested, split_list
from pyjanus.lexicon.phones import Context, Phones, Tags
from pyjanus.matrices.dtypes import Indices, Singles
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import Option, command
from pyjanus.objects.sets import DescribedSet, NamedSet, edit_count


class DistribStream(JanusObject):
    """A set of distributions, with the tree that chooses among them."""

    parts = fixed_parts = ["distrib_set", "tree"]
    weight = Option(1.0, "multiplies this stream's costs", low=0, high=1e6)

    def __init__(self, distrib_set: DistribSet, tree: Tree) -> None:
        if tree.model_set is not distrib_set:
            raise JanusError(f"the models of {tree.title} are not those of {distrib_set.title}")
        self.distrib_set, self.tree = distrib_set, tree

    def summary(self) -> str:
        return f"{self.distrib_set.title} chosen by {self.tree.title}, weight {self.weight:g}"


class Senone(JanusObject):
    """A distribution's name for each stream."""

    def __init__(self, name: str, models: tuple[str, ...]) -> None:
        self.name, self.models = name, models

    def puts(self) -> list[Nested]:
        """Return the name and the distributions."""
        return [self.name, self.models]


class SenoneSet(DescribedSet[Senone]):
    """Senones. With one stream, senone i is distribution i; with several, they are made as HMMs need them."""

    noun = "senone"
    fields = ("name", "{one distribution for each stream}")
    parts = ["stream", "phones", "tags", "feature_set"]
    fixed_parts = ["stream"]
    not_built = ["reset"]
    caches = ["_edits", "_senones", "_by_models", "_distributions"]

    score_fct = Option("base", "base sums a mixture's Gaussians; opt takes only the nearest", choices=("base", "opt"))
    cost_function: Callable[[Frames], ArrayLike] | None = None
    """Stands in for the Gaussians in every search: from an utterance's frames to costs, (frames, senones)."""

    def __init__(
        self, streams: Sequence[DistribStream], *, phones: Phones | None = None, tags: Tags | None = None
    ) -> None:
        """
        phones: the phones that the streams' trees ask about; it is checked that they do
        tags: likewise, their tags
        """
        self.stream = (streams,) if isinstance(streams, DistribStream) else tuple(streams)
        if not self.stream:
            raise JanusError("a SenoneSet needs at least one stream")
        self.phones, self.tags = self.stream[0].tree.phones, self.stream[0].tree.tags
        for stream in self.stream:
            for given, own in ((phones, stream.tree.phones), (tags, stream.tree.tags)):
                if given is not None and set(given) != set(own):
                    raise JanusError(f"{stream.tree.title} uses the {own.noun}s of {own.title}, not of {given.title}")
        self._edits = -1
        self._by_models: dict[tuple[str, ...], str] = {}
        self._distributions: NDArray[np.int64] = np.zeros((len(self.stream), 0), np.int64)
        super().__init__()

    @property
    def _items(self) -> dict[str, Senone]:
        if self._edits != (edits := edit_count([stream.distrib_set.revision for stream in self.stream])):
            self._distributions = self._distributions[:, :0]
            if len(self.stream) == 1:
                self._senones = {name: Senone(name, (name,)) for name in self.stream[0].distrib_set}
                self._names = list(self._senones)
                self._positions = {name: position for position, name in enumerate(self._names)}
            self._edits = edits
        return self._senones

    @_items.setter
    def _items(self, value: dict[str, Senone]) -> None:
        self._senones = value

    @property
    def feature_set(self) -> FeatureSet:
        """That of the first stream."""
        return self.stream[0].distrib_set.codebook_set.feature_set

    @property
    def feature_sets(self) -> list[FeatureSet]:
        return list(dict.fromkeys(stream.distrib_set.codebook_set.feature_set for stream in self.stream))

    def index(self, name: str, *more: str) -> Any:
        return super().index(name, *more) if len(self.stream) > 1 else self.stream[0].distrib_set.index(name, *more)

    @command
    def add(self, name: str, models: Sequence[str]) -> None:
        """Add a senone: one distribution for each stream."""
        if len(models) != len(self.stream):
            raise JanusError(f"senone {name} has {len(models)} distributions for {len(self.stream)} streams")
        for stream, model in zip(self.stream, models, strict=True):
            stream.distrib_set.position(model)
        if len(self.stream) > 1:
            self._insert(name, Senone(name, tuple(models)))
            self._by_models.setdefault(tuple(models), name)
        elif name != models[0]:
            raise JanusError(f"with one stream a senone has its distribution's name: {models[0]}, not {name}")

    def delete(self, name: str) -> None:
        """Refused: paths and HMMs hold senone indices. With one stream, delete the distribution."""
        raise JanusError("senones cannot be deleted; with one stream, delete the distribution")

    @command("get")
    def index_for(self, root: str, phones: Sequence[str], left: int = 0, right: int = 0) -> int:
        """Return the index of the senone for a root and a context, given as for a tree's trace."""
        return self.senone_for(root, self.stream[0].tree.parse_context(phones, left, right), -left)

    def senone_for(self, root: str, context: Context, centre: int) -> int:
        models = tuple([stream.tree.model_for(root, context, centre) for stream in self.stream])
        if len(models) > 1 and models not in self._by_models:
            self.add("|".join(models), models)
        return self.position(self._by_models.get(models, models[0]))

    @property
    def model_names(self) -> Sequence[str]:
        """`names`, as a list that stays the same object for as long as every index keeps its meaning."""
        return self.names if len(self.stream) > 1 else self.stream[0].distrib_set.names

    def renumbered(self, indices: NDArray[Any], names: Sequence[str]) -> NDArray[Any]:
        """This set's indices for models that were numbered by another set, or by this one before a deletion."""
        if not names or names is self.model_names:
            return indices
        distinct, inverse = np.unique(indices, return_inverse=True)
        wanted = [names[check_index(index, len(names), "senone")] for index in distinct.tolist()]
        for name in wanted:
            if self.index(name) < 0:
                raise JanusError(
                    f"the path has {name}, which is not a senone of {self.title}; align it again with this set"
                )
        return np.array([self.index(name) for name in wanted], np.int32)[inverse]

    def posteriors(self, path: PathItems, factor: float = 1.0) -> Posteriors:
        """A path's items, with their senones as this set numbers them."""
        if path.senones_replaced:
            raise JanusError('"path map" has replaced the path\'s senones; accumulate before mapping')
        rows, senones, gammas = path.entries(factor)
        return Posteriors(rows, self.renumbered(senones, path.model_names), gammas)

    def distributions(self, stream: int, senones: NDArray[Any]) -> Indices:
        """The senones' distribution indices in one stream."""
        check_index(stream, len(self.stream), "stream")
        count = len(self)
        check_index(int(senones.max(initial=0)), count, "senone")
        if len(self.stream) == 1:
            return senones.astype(np.int64)
        table = self._distributions  # another thread may replace it meanwhile
        if table.shape[1] < count:
            new = [self[index].models for index in range(table.shape[1], count)]
            columns = [[each.distrib_set.position(models[i]) for models in new] for i, each in enumerate(self.stream)]
            table = self._distributions = np.hstack([table, columns])
        return table[stream, senones]

    @command("setScoreFct", "setscoreFct")
    def set_score_fct(self, name: Literal["base", "opt", "opt_semCont", "compress"]) -> None:
        """Choose full mixtures (base) or the nearest Gaussian (opt), for scoring and for accumulating.

        name: opt_semCont and compress are not built
        """
        if name not in ("base", "opt"):
            raise JanusError(f"Janus's score function {name} is not built in pyjanus; use base or opt")
        self.score_fct = name

    def eval(self, record: AnyRecord) -> None:
        """Compute an utterance's features in every stream's feature set."""
        for feature_set in self.feature_sets:
            feature_set.eval(record)

    def current(self, record: AnyRecord | None = None) -> Utterance:
        """The current utterance as a value. With a record, that utterance is evaluated first."""
        if record is not None:
            self.eval(record)
        streams = tuple([stream.distrib_set.mixtures.current() for stream in self.stream])
        lengths = [len(frames) for features in streams for frames in features.values()]
        if min(lengths) != max(lengths):
            raise JanusError(f"the streams' features differ in their number of frames: {lengths}")
        return Utterance.of(self.feature_set, *streams)

    def scorer(self, utterance: Utterance, mixtures: Sequence[Mixtures] = ()) -> Scorer:
        """`mixtures`, one for each stream, stand in for the streams' own."""
        if self.cost_function is None:
            return MixtureScorer(self, utterance, mixtures or [each.distrib_set.mixtures for each in self.stream])
        return MatrixScorer(self.cost_function(utterance.frames), len(utterance.frames), len(self))

    def frozen_mixtures(self, senones: NDArray[Any]) -> list[Mixtures]:
        """For the scorers of a batch of utterances, which ask for no other senones."""
        streams = enumerate(self.stream)
        return [each.distrib_set.mixtures.frozen(self.distributions(index, senones)) for index, each in streams]

    def costs(self, senones: NDArray[Any], first: int = 0, stop: int | None = None) -> Singles:
        """The costs of the current utterance's frames from `first` up to `stop`: (frames, senones)."""
        scorer = self.scorer(self.current())
        stop = scorer.frame_n if stop is None else stop
        if not 0 <= first < stop <= scorer.frame_n:
            raise JanusError(f"cannot score frames {first} to {stop - 1} of an utterance that has {scorer.frame_n}")
        return scorer.costs(senones, first, stop)

    @command
    def score(self, senone: int | str, frame: int) -> float:
        """Return the cost of one frame of the current utterance: the streams' weighted negative log densities."""
        index = self.position(self.named(senone).name)
        return float(self.costs(np.array([index]), frame, frame + 1)[0, 0])

    @command
    def accu(self, path: PathItems, *, factor: float = 1.0, from_: int | None = None, to: int | None = None) -> float:
        """Accumulate the current utterance along a path, in every set that has accumulators. Return the frames' cost.

        A path remembers its models' names, so it still serves after other distributions are deleted or reordered.

        factor: multiplies every gamma
        from_: the first frame to use
        to: the last frame to use
        """
        posteriors = self.posteriors(path, factor)
        if from_ is not None or to is not None:
            if not 0 <= (from_ or 0) <= (path.last_frame if to is None else to):
                raise JanusError(
                    f"-from {from_ or 0} to {path.last_frame if to is None else to} is not a range of frames"
                )
            keep = (posteriors.rows >= (from_ or 0)) & (posteriors.rows <= (path.last_frame if to is None else to))
            posteriors = posteriors.only(keep)
        return self.accumulate(self.utterance_of(path), posteriors)

    def utterance_of(self, path: PathItems) -> Utterance:
        """The current utterance, which must be the one that the path is about."""
        self.check_path(path, utterance := self.current())
        return utterance

    def check_path(self, path: PathItems, utterance: Utterance) -> None:
        path.check_fits(utterance.name, next(iter(utterance.streams[0])), len(utterance.frames))

    def accumulate(self, utterance: Utterance, posteriors: Posteriors) -> float:
        """Add weighted frames to every set that has accumulators, and return their cost."""
        self._trained_sets()
        rows, senones, gammas = posteriors
        if len(rows) and not 0 <= rows.min() <= rows.max() < len(utterance.frames):
            raise JanusError(
                f"frames {rows.min()} to {rows.max()} are not within the utterance's {len(utterance.frames)}"
            )
        work = [
            (stream.weight, stream.distrib_set.mixtures, features, self.distributions(index, senones))
            for index, (stream, features) in enumerate(zip(self.stream, utterance.streams, strict=True))
        ]
        for _, mixtures, features, distributions in work[1:]:  # none may fail after another has accumulated
            list(mixtures.by_feature(features, distributions))
        return sum(
            weight * mixtures.accumulate(features, rows, distributions, gammas, self.score_fct == "opt")
            for weight, mixtures, features, distributions in work
        )

    @command
    def update(self) -> None:
        """Update every stream's codebooks and distributions, where they have accumulators."""
        for trainable in self._trained_sets():
            trainable.check_has_data()
        for trainable in self._trained_sets():
            trainable.update()

    @command
    def create_accus(self) -> None:
        """Create accumulators for every stream's codebooks and distributions."""
        for trainable in self.accumulators():
            trainable.create_accus()

    @command
    def clear_accus(self) -> None:
        """Clear the accumulators of every stream's codebooks and distributions."""
        for trainable in self._trained_sets():
            trainable.clear_accus()

    def accumulators(self) -> list[TrainableSet[Any]]:
        sets: list[TrainableSet[Any]] = [stream.distrib_set.codebook_set for stream in self.stream]
        sets += [stream.distrib_set for stream in self.stream]
        return list({id(each): each for each in sets}.values())

    def rows(self) -> Iterable[Sequence[Nested]]:
        return (senone.puts() for senone in self.values())

    def uses(self, other: NamedSet[Any], name: str) -> bool:
        streams = [index for index, stream in enumerate(self.stream) if stream.distrib_set is other]
        return any(models[index] == name for index in streams for models in self._by_models)

    def _trained_sets(self) -> list[TrainableSet[Any]]:
        sets = [trainable for trainable in self.accumulators() if trainable.has_accus]
        if not sets:
            raise JanusError("there are no accumulators; run createAccus on the codebooks and distributions first")
        return sets

    def _add_row(self, fields: list[str]) -> None:
        self._expect_fields(fields)
        self.add(fields[0], split_list(fields[1]))

    def _remove(self, name: str) -> None:
        if self._by_models.get(self[name].models) == name:
            del self._by_models[self[name].models]
        super()._remove(name)
        self._edits = -1

    def _changed(self) -> None:
        """A new senone changes no model that was derived before."""


class MixtureScorer:
    """The Gaussians' costs for one utterance: the weighted sum over the streams."""

    def __init__(self, senone_set: SenoneSet, utterance: Utterance, mixtures: Sequence[Mixtures]) -> None:
        self.senone_set, self.frame_n = senone_set, len(utterance.frames)
        self.streams = list(zip(senone_set.stream, mixtures, utterance.streams, strict=True))

    def costs(self, senones: NDArray[Any], first: int, stop: int) -> Singles:
        senone_set, parts = self.senone_set, []
        for index, (stream, mixtures, features) in enumerate(self.streams):
            distributions = senone_set.distributions(index, senones)
            costs = mixtures.costs(features, distributions, first, stop, senone_set.score_fct == "opt")
            parts.append(costs if stream.weight == 1 else costs * np.float32(stream.weight))
        return sum(parts[1:], parts[0])
