"""Tcl's PLDA type: it trains, adapts, saves and loads a front and a model. Its base class scores trials."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.files.stored import StoredFormat
from pyjanus.kaldi.given_lists import Listing
from pyjanus.kaldi.vectors import Vectors, read_vector_blocks, title_of
from pyjanus.lda.scatter import NamedStatistics, ScatterClasses
from pyjanus.lda.statistics import ClassStatistics
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.marks import command, option
from pyjanus.plda import adaptation, backend_files
from pyjanus.plda.adaptation import Adaptation, Interpolation, PldaUnsupervisedAdaptor
from pyjanus.plda.estimation import PldaEstimation
from pyjanus.plda.front import FileOrArray, Front
from pyjanus.plda.speakers import fronted_blocks, speaker_statistics
from pyjanus.plda.stats import PldaStats
from pyjanus.plda.verification import Verifier

FRONTED_FORMAT = StoredFormat("fronted class statistics")


class PldaBackend(Verifier):
    """Probabilistic LDA for speaker verification: trains on speakers' vectors, adapts, and scores trials.

    From Python, tables and lists may also be mappings, sequences or arrays, whose rows have the keys 0, 1, ...
    """

    janus_type = "PLDA"
    parts = ["stats", "front", "model"]

    def __init__(self, feature_set: FeatureSet | None = None, feature: str = "", dim: int = 0) -> None:
        """
        feature: the feature that accu reads
        dim: its number of coefficients; 0 takes that of the first data
        """
        super().__init__()
        self._speakers, self._raw_dim = ScatterClasses(feature_set, feature, dim), dim
        self._fed_through = ""
        """The fingerprint of the front that the statistics came through. Loading a model may replace that front."""

    @property
    def name(self) -> str:
        return self._speakers.name

    @name.setter
    def name(self, value: str) -> None:
        self._speakers.name = value

    @property
    def stats(self) -> PldaStats:
        """A copy of what has been accumulated."""
        return PldaStats.of(self._behind_front().complete_statistics())

    @property
    @option
    def count(self) -> float:
        """total weight of the accumulated vectors"""
        return self._speakers.count

    @property
    @option
    def item_n(self) -> int:
        """number of speakers"""
        return len(self._speakers)

    @property
    @option
    def dim_n(self) -> int:
        """number of coefficients of the statistics"""
        return self._speakers.dim

    @property
    @option
    def normalize_length(self) -> bool:
        """scale each vector, in the model's space, to the length that the model expects"""
        return self.model.normalize_length

    @normalize_length.setter
    def normalize_length(self, value: bool) -> None:
        self.model.normalize_length = value

    @property
    @option
    def simple_length_norm(self) -> bool:
        """make that length sqrt(dim), whatever the model and the number of utterances"""
        return self.model.simple_length_norm

    @simple_length_norm.setter
    def simple_length_norm(self, value: bool) -> None:
        self.model.simple_length_norm = value

    @command
    def puts(self) -> list[str]:
        """Return the names of the speakers."""
        return list(self._speakers)

    @command
    def add(self, name: str) -> None:
        """Add a speaker, or any other class."""
        self._speakers.add(name)

    @command
    def map(self, index: int, *, class_: str | None = None) -> str | None:
        """Send the frames whose senoneX is index to a class. Without -class, return the class, or nothing."""
        return self._speakers.map(index, class_=class_)

    @command
    def accu(self, path: Path, *, factor: float = 1.0) -> None:
        """Accumulate the current utterance's frames, each weighted by its items' gammas.

        factor: multiplies every gamma
        """
        speakers = self._behind_front()
        speakers.accumulate(speakers.sort_frames(path, factor, self._through_front))

    def accu_arrays(self, vectors: ArrayLike, labels: Iterable[Any], weights: ArrayLike | None = None) -> None:
        """Accumulate the rows of (n, dim) `vectors`. `str(label)` names a row's speaker."""
        self._behind_front().accu_arrays(self._through_front(vectors), labels, weights)

    @command
    def accu_vectors(self, vectors: Vectors, utt2spk: Listing) -> None:
        """Accumulate a table of vectors. A speaker's name is one class, however many calls its vectors take.

        Vectors that utt2spk does not name are left out, and one line says how many.

        vectors: an ark, scp or npz file; Kaldi's prefixes are accepted
        utt2spk: lines of "utterance speaker"
        """
        speakers, named = self._behind_front(), speaker_statistics(vectors, utt2spk, self.front)
        speakers.check_dim(named.statistics.dim, f"each vector of {title_of(vectors)}")
        speakers.add_statistics(named)

    @command("clear", "clearAccus")
    def clear(self) -> None:
        """Forget what has been accumulated. The classes and their map stay."""
        self._speakers.clear()
        self._behind_front()

    @command
    def save_accus(self, file: FilePath) -> None:
        """Save the statistics, for loadAccus."""
        if not self._fed_through:
            self._speakers.save_accus(file)
            return
        names, statistics, *skipped = self._speakers.snapshot()
        FRONTED_FORMAT.save(file, {"front": self._fed_through, "classes": names, "skipped": skipped}, vars(statistics))

    @command
    def load_accus(self, file: FilePath) -> None:
        """Add saved statistics that came through the same front. Speakers are matched by name; new ones are added."""
        speakers = self._behind_front()
        if not self._fed_through:
            speakers.load_accus(file)
            return
        facts, arrays = FRONTED_FORMAT.load(file)
        if facts["classes"] and facts["front"] != self._fed_through:
            raise JanusError(f"{file}: the statistics did not come through the front that {speakers.title} has")
        if facts["classes"]:
            speakers.add_statistics(NamedStatistics(facts["classes"], ClassStatistics(**arrays), *facts["skipped"]))

    def accumulators(self) -> list[ScatterClasses]:
        return [self._behind_front()]

    @command
    def train_front(
        self,
        vectors: Vectors,
        utt2spk: Listing | None = None,
        *,
        center: bool = True,
        lda_dim: int | None = None,
        normalize: bool = True,
    ) -> None:
        """Estimate the steps that all later vectors pass through. This comes before accuVectors.

        utt2spk: the speakers, which only LDA needs
        center: subtract the mean of these vectors
        lda_dim: reduce to this many dimensions by LDA
        normalize: scale each vector to the length sqrt(dim)
        """
        self._check_fresh()
        if lda_dim is None:
            mean = _mean_of(vectors)
            self._set_front(
                Front(mean if center else np.zeros(len(mean)), (), normalize) if center or normalize else Front()
            )
        elif utt2spk is None:
            raise JanusError("-ldaDim needs the speakers: give utt2spk after the vectors")
        else:
            statistics = speaker_statistics(vectors, utt2spk, Front()).statistics
            self._set_front(Front.with_lda(statistics, lda_dim, center, normalize))

    @command
    def load_front(
        self,
        *,
        mean: FileOrArray | None = None,
        transform: FileOrArray | None = None,
        normalize: bool = True,
        check_mean: bool = True,
    ) -> None:
        """Take Kaldi's front, to train behind it. For a trained model, give the same flags to load.

        mean: Kaldi's mean.vec
        transform: Kaldi's transform.mat
        normalize: end with ivector-normalize-length, as Kaldi's recipes do
        check_mean: refuse a mean that the transform's offset removes already
        """
        self._check_fresh()
        self._set_front(Front.from_kaldi(mean, transform, normalize, check_mean))

    @command
    def use_front(self, front: Front) -> None:
        """Take another PLDA's .front, to train a model that can be interpolated with that one's."""
        self._check_fresh()
        self._set_front(front)

    @command
    def recenter(self, vectors: Vectors) -> None:
        """Make the front subtract the mean of these vectors, from a new domain, in place of the training data's."""
        if not self.front.mean.any():
            raise JanusError("there is no front that centres; adapt moves the model's own mean")
        mean = _mean_of(vectors)
        self.front.check_input(len(mean), f"each vector of {title_of(vectors)}")
        self._set_front(Front(mean, self.front.transform, self.front.normalize))

    @command
    def update(self, *, iter: int | None = None) -> None:
        """Train the model on what has been accumulated: from the data, to convergence.

        Scaling the vectors changes no score. Between-speaker variances are raised to their sampling error, which is
        sqrt(dim / speakers) times the mean of 1 / count. The within-speaker scatter is singular with fewer than dim
        more vectors than speakers, or with a constant or duplicated coefficient. One line then gives its rank, and it
        is shrunk toward its diagonal by a prior worth dim vectors. With -iter none of this holds: as in Kaldi, scale
        matters and small variances stay, and a singular scatter only gets a floor of 1e-7 of the largest variance.

        iter: instead run Kaldi's schedule, this many iterations from identity covariances (Kaldi's default is 10)
        """
        estimation = PldaEstimation(self.stats)
        if iter is None:
            estimation.converge()
        else:
            estimation.estimate(iter)
        self.model.set_covariances(estimation.mean, estimation.within_var, estimation.between_var)

    @command
    def save(
        self,
        file: FilePath,
        *,
        format: backend_files.Format | None = None,
        mean: FilePath | None = None,
        transform: FilePath | None = None,
    ) -> None:
        """Save the model: by default as Kaldi's binary file, or in pyjanus's format when a front must go with it.

        format: Kaldi's binary or text, ASV-Subtools' archive, VBx's npz (the default for a name ending in .npz), or
          pyjanus's, which alone holds the front and settings
        mean: where to write the front's mean.vec, for Kaldi
        transform: where to write the front's affine transform.mat, for Kaldi
        """
        backend_files.save(self.model, self.front, file, format, mean, transform)

    @command
    def load(
        self,
        file: FilePath,
        *,
        mean: FileOrArray | None = None,
        transform: FileOrArray | None = None,
        normalize: bool | None = None,
        check_mean: bool = True,
    ) -> None:
        """Replace the model and the front with those of a file in any format that save writes.

        mean: Kaldi's mean.vec, for a model that was trained behind it
        transform: Kaldi's transform.mat
        normalize: whether ivector-normalize-length follows those two; by default it does, as in Kaldi's recipes
        check_mean: refuse a mean that the transform's offset removes already
        """
        model, front = backend_files.load(file, self.model, mean, transform, normalize, check_mean)
        vars(self.model).update(vars(model))  # in place: a script may have given .model a name
        self._set_front(front)

    @command
    def smooth(self, factor: float) -> None:
        """Add a share of the between-speaker covariance to the within-speaker one.

        factor: the share, from 0 to 1
        """
        self.model.smooth_within_class_covariance(factor)

    @command
    def adapt(
        self,
        vectors: Vectors,
        *,
        method: Adaptation = "kaldi",
        within_scale: float | None = None,
        between_scale: float | None = None,
        mean_scale: float = 1.0,
    ) -> None:
        """Adapt the model to unlabelled vectors of a new domain.

        within_scale: how much of the excess variance the within-speaker covariance takes (kaldi 0.3, coral+ 0.8)
        between_scale: how much the between-speaker covariance takes (kaldi 0.7, coral+ 0.8)
        mean_scale: how much the shift of the mean counts as variance
        """
        adaptor = PldaUnsupervisedAdaptor(mean_scale, within_scale, between_scale, method=method)
        self._collect(adaptor, vectors).update_plda(self.model)

    @command
    def interpolate(
        self,
        in_domain: "PldaBackend",
        *,
        method: Interpolation = "lip",
        weight: float | None = None,
        vectors: Vectors | None = None,
    ) -> None:
        """Mix this model with one trained on the new domain behind the same front, and take that one's mean.

        weight: this model's share (lip and lip-reg 0.4, cip and cip-reg 0.5)
        vectors: unlabelled vectors of the new domain, with which cip and cip-reg first align this model
        """
        if in_domain.front.fingerprint != self.front.fingerprint:
            raise JanusError("the in-domain PLDA has another front; train it after useFront with this one's .front")
        adaptor = None if vectors is None else self._collect(PldaUnsupervisedAdaptor(), vectors)
        adaptation.interpolate(self.model, in_domain.model, method, weight, adaptor)

    def summary(self) -> str:
        front = f"; front: {self.front.summary()}" if self.front.input_dim else ""
        return f"{self._speakers.summary()}{front}; model: {self.model.summary()}"

    def _set_front(self, front: Front) -> None:
        self._front = front
        if not self.count:
            self._behind_front()

    def _behind_front(self) -> ScatterClasses:
        """The statistics, which must be empty or have come through the present front."""
        if self._fed_through != self.front.fingerprint:
            if self.count:
                raise JanusError("the front has changed since the statistics were accumulated; run clear first")
            self._fed_through, self._speakers.dim = self.front.fingerprint, self.front.output_dim or self._raw_dim
        return self._speakers

    def _through_front(self, vectors: ArrayLike) -> NDArray[Any]:
        if np.ndim(vectors) == 2:
            self.front.check_input(np.shape(vectors)[1], "each vector")
        return self.front.apply(vectors)

    def _check_fresh(self) -> None:
        if self.model.dim:
            raise JanusError(
                "the model would not fit a new front: make another PLDA, or give -mean and -transform to load"
            )
        if self.count:
            raise JanusError("the front comes before the statistics; run clear first")

    def _collect(self, adaptor: PldaUnsupervisedAdaptor, vectors: Vectors) -> PldaUnsupervisedAdaptor:
        for keys, block in fronted_blocks(vectors, self.front):
            self._check_scorable(self.front.input_dim or block.shape[1], f"{title_of(vectors)}: {keys[0]}", "plda")
            adaptor.add_stats(1.0, block)
        return adaptor


def _mean_of(source: Vectors) -> Floats:
    sums, sizes = zip(
        *[(block.sum(axis=0, dtype=np.float64), len(block)) for _, block in read_vector_blocks(source)], strict=True
    )
    return np.sum(sums, axis=0) / sum(sizes)
