"""Tcl's PLDA type: statistics, a front and a model, from archives of vectors to files of scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyjanus.alignment.path import Path
from pyjanus.errors import JanusError
from pyjanus.features.feature_set import FeatureSet
from pyjanus.files import FilePath
from pyjanus.files.compression import unpacked_name
from pyjanus.files.stored import StoredFormat
from pyjanus.kaldi.given_lists import Listing, trials_from
from pyjanus.kaldi.vectors import Vectors, VectorTable, read_vector_blocks, read_vectors, title_of
from pyjanus.lda.scatter import NamedStatistics, ScatterClasses
from pyjanus.lda.statistics import ClassStatistics
from pyjanus.matrices.arrays import MatrixLike, VectorLike, as_array
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command, option
from pyjanus.plda import adaptation, backend_files, trial_files
from pyjanus.plda.adaptation import Adaptation, Interpolation, PldaUnsupervisedAdaptor
from pyjanus.plda.checks import as_rows
from pyjanus.plda.estimation import PldaEstimation
from pyjanus.plda.front import FileOrArray, Front
from pyjanus.plda.model import PLDA
from pyjanus.plda.scores import Scores
from pyjanus.plda.scoring import Enrolments, Method, Scorer
from pyjanus.plda.speakers import fronted_blocks, speaker_statistics
from pyjanus.plda.stats import PldaStats
from pyjanus.plda.trial_files import DenseFormat, blame_trials, read_enrolments, read_named

FRONTED_FORMAT = StoredFormat("fronted class statistics")


class PldaBackend(JanusObject):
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
        self._speakers, self._raw_dim = ScatterClasses(feature_set, feature, dim), dim
        self._front, self.model = Front(), PLDA()
        self._fed_through = ""
        """The fingerprint of the front that the statistics came through. Loading a model may replace that front."""

    @property
    def name(self) -> str:
        return self._speakers.name

    @name.setter
    def name(self, value: str) -> None:
        self._speakers.name = value

    @property
    def front(self) -> Front:
        return self._front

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

    @command
    def score(self, enrol: MatrixLike, test: VectorLike, *, method: Method = "plda") -> float:
        """Return the score of one test vector against a speaker who is enrolled on the rows of a matrix."""
        vector = as_array(test, 1)
        self._check_scorable(len(vector), "the test vector", method)
        rows = as_array(enrol, 2) if np.ndim(enrol) == 2 else as_array(enrol, 1)
        rows = as_rows(rows, len(vector))
        enrolment = Enrolments([""], rows.mean(axis=0, keepdims=True), np.array([len(rows)], np.float64))
        model = self.model if method == "plda" else None
        return next(Scorer(self.front, model, enrolment, VectorTable([""], as_rows(vector, 0))).blocks()).item()

    @command
    def score_trials(
        self,
        enrol: Vectors,
        test: Vectors,
        trials: Listing,
        out: FilePath | None = None,
        *,
        spk2utt: Listing | None = None,
        num_utts: Listing | None = None,
        method: Method = "plda",
        cohort: Vectors | None = None,
        top_n: int | None = None,
    ) -> Scores | None:
        """Write "enrol test score" for each trial. With no file to write, return a Scores object.

        trials: lines of "enrol test"; a label may come last, as in Kaldi, or first, as in VoxCeleb
        spk2utt: enrol each speaker on the mean of the vectors on its line
        num_utts: lines of "speaker count", for enrolment vectors that are means already
        method: the model's log-likelihood ratio, or the cosine behind the front, which needs no model
        cohort: other speakers' vectors, for S-norm
        top_n: adaptive S-norm: use only each vector's best cohort scores
        """
        self._check_request(method, cohort, top_n)
        pairs = trials_from(trials)
        enrolments = read_enrolments(enrol, pairs.enrol_names, spk2utt, num_utts, blame_trials(pairs, pairs.enrol))
        tests = read_named(test, pairs.test_names, blame_trials(pairs, pairs.test))
        scorer = self._scorer((enrol, test, cohort), enrolments, tests, method, top_n)

        def scores_of(block: slice) -> Floats:
            return scorer.pairs(pairs.enrol[block], pairs.test[block])

        if out is None:
            return Scores.of_trials(pairs, trial_files.gather_trials(pairs, scores_of))
        trial_files.write_trials(out, pairs, scores_of)
        return None

    @command
    def score_dense(
        self,
        enrol: Vectors,
        test: Vectors,
        out: FilePath | None = None,
        *,
        format: DenseFormat | None = None,
        spk2utt: Listing | None = None,
        num_utts: Listing | None = None,
        method: Method = "plda",
        cohort: Vectors | None = None,
        top_n: int | None = None,
    ) -> Floats | None:
        """Score every enrolment (a row) against every test vector, in blocks. The other flags are scoreTrials'.

        out: rows and columns are in the order of the two tables; with no file, the matrix is returned
        format: a Kaldi matrix of floats, numpy's (the default for a name ending in .npy), or "enrol test score" lines
        """
        self._check_request(method, cohort, top_n)
        if out is None and format is not None:
            raise JanusError("-format needs a file to write")
        enrolments, tests = read_enrolments(enrol, None, spk2utt, num_utts), read_vectors(test)
        scorer = self._scorer((enrol, test, cohort), enrolments, tests, method, top_n)
        if out is None:
            return np.concatenate(list(scorer.blocks()))
        format = format or ("npy" if unpacked_name(out).endswith(".npy") else "matrix")
        trial_files.write_dense(out, scorer, enrolments.keys, tests.keys, format)
        return None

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

    def _check_request(self, method: Method, cohort: Vectors | None, top_n: int | None) -> None:
        if top_n is not None and cohort is None:
            raise JanusError("-topN needs -cohort")
        if method != "cosine":
            self.model.parameters()

    def _check_scorable(self, dim: int, what: str, method: Method) -> None:
        if method not in ("plda", "cosine"):
            raise JanusError(f"the method must be plda or cosine, not {method}")
        self.front.check_input(dim, what)
        if method == "plda" and not self.front.input_dim and dim != len(self.model.parameters().psi):
            raise JanusError(f"{what} has {dim} coefficients but the model has {self.model.dim}")

    def _collect(self, adaptor: PldaUnsupervisedAdaptor, vectors: Vectors) -> PldaUnsupervisedAdaptor:
        for keys, block in fronted_blocks(vectors, self.front):
            self._check_scorable(self.front.input_dim or block.shape[1], f"{title_of(vectors)}: {keys[0]}", "plda")
            adaptor.add_stats(1.0, block)
        return adaptor

    def _scorer(
        self,
        sources: tuple[Vectors, Vectors, Vectors | None],
        enrolments: Enrolments,
        tests: VectorTable,
        method: Method,
        top_n: int | None,
    ) -> Scorer:
        tables = [
            enrolments.vectors,
            tests.vectors,
            *([] if sources[2] is None else [read_vectors(sources[2]).vectors]),
        ]
        titles = [title_of(source) for source in sources if source is not None]
        for title, table in zip(titles, tables, strict=True):
            self._check_scorable(table.shape[1], f"each vector of {title}", method)
            if table.shape[1] != tables[0].shape[1]:
                raise JanusError(f"{title} has vectors of {table.shape[1]} but {titles[0]} of {tables[0].shape[1]}")
        scorer = Scorer(self.front, self.model if method == "plda" else None, enrolments, tests)
        for cohort in tables[2:]:
            scorer.normalise_against(cohort, top_n)
        return scorer


def _mean_of(source: Vectors) -> Floats:
    sums, sizes = zip(
        *[(block.sum(axis=0, dtype=np.float64), len(block)) for _, block in read_vector_blocks(source)], strict=True
    )
    return np.sum(sums, axis=0) / sum(sizes)
