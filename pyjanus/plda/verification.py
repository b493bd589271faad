"""The half of the PLDA type that uses a model: from archives of vectors and lists of trials to scores."""

import numpy as np

from pyjanus.errors import JanusError
from pyjanus.files import FilePath
from pyjanus.files.compression import unpacked_name
from pyjanus.kaldi.given_lists import Listing, trials_from
from pyjanus.kaldi.vectors import Vectors, VectorTable, read_vectors, title_of
from pyjanus.matrices.arrays import MatrixLike, VectorLike, as_array
from pyjanus.matrices.dtypes import Floats
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command
from pyjanus.plda import trial_files
from pyjanus.plda.checks import as_rows
from pyjanus.plda.front import Front
from pyjanus.plda.model import PLDA
from pyjanus.plda.scores import Scores
from pyjanus.plda.scoring import Enrolments, Similarity, TrialScorer
from pyjanus.plda.trial_files import DenseFormat, blame_trials, read_enrolments, read_named


class Verifier(JanusObject):
    """Scores trials with a model, behind a front."""

    def __init__(self) -> None:
        self._front, self.model = Front(), PLDA()

    @property
    def front(self) -> Front:
        return self._front

    @command
    def score(self, enrol: MatrixLike, test: VectorLike, *, method: Similarity = "plda") -> float:
        """Return the score of one test vector against a speaker who is enrolled on the rows of a matrix."""
        vector = as_array(test, 1)
        self._check_scorable(len(vector), "the test vector", method)
        rows = as_array(enrol, 2) if np.ndim(enrol) == 2 else as_array(enrol, 1)
        rows = as_rows(rows, len(vector))
        enrolment = Enrolments([""], rows.mean(axis=0, keepdims=True), np.array([len(rows)], np.float64))
        model = self.model if method == "plda" else None
        return next(TrialScorer(self.front, model, enrolment, VectorTable([""], as_rows(vector, 0))).blocks()).item()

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
        method: Similarity = "plda",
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
        method: Similarity = "plda",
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

    def _check_request(self, method: Similarity, cohort: Vectors | None, top_n: int | None) -> None:
        if top_n is not None and cohort is None:
            raise JanusError("-topN needs -cohort")
        if method != "cosine":
            self.model.parameters()

    def _check_scorable(self, dim: int, what: str, method: Similarity) -> None:
        if method not in ("plda", "cosine"):
            raise JanusError(f"the method must be plda or cosine, not {method}")
        self.front.check_input(dim, what)
        if method == "plda" and not self.front.input_dim and dim != len(self.model.parameters().psi):
            raise JanusError(f"{what} has {dim} coefficients but the model has {self.model.dim}")

    def _scorer(
        self,
        sources: tuple[Vectors, Vectors, Vectors | None],
        enrolments: Enrolments,
        tests: VectorTable,
        method: Similarity,
        top_n: int | None,
    ) -> TrialScorer:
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
        scorer = TrialScorer(self.front, self.model if method == "plda" else None, enrolments, tests)
        for cohort in tables[2:]:
            scorer.normalise_against(cohort, top_n)
        return scorer
