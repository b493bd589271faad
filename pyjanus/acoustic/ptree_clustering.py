"""Dividing a leaf's polyphones by the entropy of their mixture weights."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyjanus.acoustic.clustering import best_question, is_enough, weights_likelihood
from pyjanus.acoustic.distributions import DistribSet
from pyjanus.acoustic.ptrees import NONE, Polyphone, PTreeSet
from pyjanus.acoustic.questions import DONT_KNOW, NO, YES, Question, QuestionSet
from pyjanus.errors import JanusError, some_names
from pyjanus.lexicon.phones import EDGE


class LeafStatistics:
    """For each polyphone of one PTree, its frames and how they fall on the Gaussians of the codebook."""

    def __init__(self, ptree_set: PTreeSet, name: str, question_set: QuestionSet, pad: str | None) -> None:
        """`question_set` is the tree's own, which says what the names in a question mean."""
        self.ptree_set, self.ptree, self.question_set, self.pad = ptree_set, ptree_set[name], question_set, pad
        if not isinstance(distrib_set := ptree_set.model_set, DistribSet):
            raise JanusError("only a tree of distributions can be clustered")
        self.distrib_set = distrib_set
        models = [entry.model for entry in self.ptree.entries.values()]
        distributions = {model: distrib_set[model] for model in models if model != NONE}
        codebooks = {each.codebook.name: each.codebook.ref_n for each in distributions.values()}
        if len(codebooks) > 1:
            raise JanusError(f"the polyphones of {name} must share one codebook, not {some_names(list(codebooks))}")
        self.counts = np.zeros((len(models), 1 + sum(codebooks.values())))
        sharers = Counter(models)
        for row, model in zip(self.counts, models, strict=True):
            if model != NONE:
                row[0] = distributions[model].count / sharers[model]
                row[1:] = row[0] * distributions[model].val

    def best_question(self, questions: Sequence[Question], min_count: float) -> tuple[str, float]:
        if not self.counts.any() and not self._any_is_trained():
            raise JanusError("no polyphone has a count; train their distributions, and load those weights, first")
        best = best_question(self.counts, self._answers(questions) == YES, weights_likelihood, min_count)
        return (questions[best[0]].name, max(best[1], 0.0)) if best else ("", 0.0)

    def divide(self, question: Question, min_count: float, may_not_know: bool) -> list[list[Polyphone]]:
        """The polyphones of the no leaf, of the yes leaf and, if it is to have one, of the don't-know leaf."""
        answers, frames = self._answers([question])[:, 0], self.counts[:, 0]
        three = may_not_know and is_enough(np.bincount(answers, frames, 3)[[NO, DONT_KNOW]], min_count).all()
        if not three:
            answers[answers == DONT_KNOW] = NO
        totals = np.bincount(answers, frames, 3)
        for answer, word in ((NO, "no"), (YES, "yes")):
            if answer not in answers:
                raise JanusError(f"no polyphone of {self.ptree.name} answers {word} to {question.name}")
            if min_count > 0 and not is_enough(totals[answer], min_count):
                raise JanusError(
                    f"the polyphones of {self.ptree.name} that answer {word} to {question.name} have"
                    f" {totals[answer]:g} frames, fewer than -minCount {min_count:g}"
                )
        polyphones = list(self.ptree.entries)
        return [[polyphones[row] for row in np.flatnonzero(answers == answer)] for answer in range(3 if three else 2)]

    def _answers(self, questions: Sequence[Question]) -> NDArray[np.int8]:
        polyphones = list(self.ptree.entries)
        if self.pad is None:  # then a polyphone stops short at the utterance's edge, and a descent says no there
            width, edge = self.ptree.max_context, (EDGE,) * self.ptree.max_context
            polyphones = [
                Polyphone(edge + each.phones + edge, each.centre + width).cut(width, width) for each in polyphones
            ]
        return self.question_set.answers(questions, polyphones, self.pad)

    def _any_is_trained(self) -> bool:
        models = (entry.model for ptree in self.ptree_set.values() for entry in ptree.entries.values())
        return any(model != NONE and self.distrib_set[model].count for model in models)
