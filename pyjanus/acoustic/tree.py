"""Decision trees that choose a distribution or a topology for a phone in its context."""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from pyjanus.acoustic.ptree_clustering import LeafStatistics
from pyjanus.acoustic.ptrees import NONE, Polyphone, PTreeSet, check_holds_models, name_of_item
from pyjanus.acoustic.questions import DONT_KNOW, NO, YES, QuestionSet, parse_context
from pyjanus.acoustic.tree_nodes import Node, TreeNode
from pyjanus.errors import JanusError, check_index, did_you_mean, quoted
from pyjanus.files import FilePath
from pyjanus.files.lists import Nested, split_list
from pyjanus.lexicon.phones import Context, Phones, PhonesSet, TaggedPhone, Tags
from pyjanus.objects.marks import Option, command, option
from pyjanus.objects.sets import DescribedSet, NamedSet, Revision


class Tree(DescribedSet[TreeNode]):
    """A decision tree over phonetic contexts, whose models are those of a DistribSet or a TopoSet."""

    noun = "node"
    caches = ["_edits", "_shortcuts", "_truths"]
    fields = ("node", "question", "no", "yes", "don't know", "model")
    parts = ["phones", "phones_set", "tags", "model_set", "question_set", "ptree_set"]
    _ptree_set: PTreeSet | None = None

    ptree_add = Option(False, 'whether "hmm make" adds the polyphones that it meets to the PTrees')

    def __init__(self, phones: Phones, phones_set: PhonesSet, tags: Tags, model_set: DescribedSet[Any]) -> None:
        """model_set: a DistribSet or a TopoSet"""
        super().__init__()
        check_holds_models(model_set)
        self.phones, self.phones_set, self.tags, self.model_set = phones, phones_set, tags, model_set
        self.question_set = QuestionSet(phones, phones_set, tags)
        self.pad: str | None = None
        self._edits = -1
        self._shortcuts: dict[tuple[str, TaggedPhone], Node] = {}
        self._truths: dict[tuple[str, TaggedPhone], bool] = {}

    def __getitem__(self, key: str | int) -> TreeNode:
        return TreeNode(self, self.node(key))

    def node(self, key: str | int) -> Node:
        return cast(Node, super().__getitem__(key))

    @property
    def ptree_set(self) -> PTreeSet:
        if self._ptree_set is None:
            self._ptree_set = PTreeSet(self.phones, self.tags, self.model_set)
            self._ptree_set.nodes = self._items
        return self._ptree_set

    @property
    def hung_ptrees(self) -> set[str]:
        return {node.ptree for node in self._items.values()} - {NONE} if self.ptree_set else set()

    @property
    def revisions(self) -> list[Revision]:
        """Of all that decides which model a context gets."""
        sets = self, self.phones, self.phones_set, self.tags, self.ptree_set
        return [each.revision for each in sets]

    @property
    @option
    def pad_phone(self) -> int:
        """index of the phone that contexts have past the utterance's edge; -1 until it is set"""
        return -1 if self.pad is None else self.phones.index(self.pad)

    @pad_phone.setter
    def pad_phone(self, value: int) -> None:
        self.pad = self.phones.names[check_index(value, len(self.phones), "phone")]
        self._changed()

    @property
    def context(self) -> tuple[int, int]:
        """How many phones to the left and to the right the questions and the PTrees look at."""
        offsets = [0, *(offset for node in self._items.values() if node.asks for offset, _ in node.asks.terms)]
        width = max([self.ptree_set[name].max_context for name in self.hung_ptrees], default=0)
        return max(-min(offsets), width), max(*offsets, width)

    @command
    def add(self, node: str, question: str, no: str, yes: str, undef: str, model: str) -> None:
        """Add a node. "-" stands for no successor or no model; successors may be added later."""
        with self.question_set.all_or_nothing():
            self._add_row([node, question, no, yes, undef, model])

    @command
    def hook(self, root: str, question: str, model: str) -> None:
        """Chain a node hook-MODEL onto the last no-branch under the root, with the leaf MODEL as its yes-successor."""
        hook = f"hook-{model}"
        with self.all_or_nothing():
            self.add(hook, question, NONE, model, NONE, NONE)
            self.add(model, "", NONE, NONE, NONE, model)
            if root not in self:
                self.add(root, "", NONE, NONE, NONE, NONE)
            last = self[root]
            for _ in self:
                if last.no == NONE:
                    break
                last = self[last.no]
            if last.no != NONE or last.model != NONE:
                raise JanusError(f"the no-branch under {root} has no open end: it reaches {last.name}")
        last.node.successors = [hook, last.yes, last.undef] if last.node.asks else [hook] * 3
        self._changed()

    @command("trace", "get")
    def trace(self, node: str, phones: Sequence[str], left: int = 0, right: int = 0) -> str:
        """Return the model that a descent from the node ends in.

        phones: the context, a list of phones with or without tags
        left: the offset of its first phone: 0 or negative
        right: the offset of its last phone
        """
        return self.model_for(node, self.parse_context(phones, left, right), -left)

    @command
    def route(self, node: str, phones: Sequence[str], left: int = 0, right: int = 0) -> list[str]:
        """Return the nodes that trace visits."""
        self._forget_if_edited()
        return [each.name for each in self._descend(node, self.parse_context(phones, left, right), -left)]

    @command
    def question(
        self, node: str, *, question_set: QuestionSet | None = None, min_count: float = 0.0
    ) -> tuple[str, float]:
        """Return the question that divides a leaf's polyphones best, and its gain; {} 0 when none divides them.

        The gain is the loss in entropy of the mixture weights, times the frames. A polyphone that is too short to
        answer counts as a no.

        question_set: the questions to try; by default the tree's own
        min_count: the fewest frames for the no and for the yes side
        """
        leaf = self.node(node)
        if leaf.ptree == NONE:
            return "", 0.0
        questions = list((self.question_set if question_set is None else question_set).values())
        if not questions:
            raise JanusError("there are no questions to try; add some to the QuestionSet")
        return self._statistics_of(leaf).best_question(questions, min_count)

    @command
    def split(self, node: str, question: str, no: str, yes: str, undef: str, *, min_count: float = 0.0) -> list[str]:
        """Make a leaf ask a question, and divide its polyphones between new leaves. Return those leaves.

        Each has a PTree of its own name, and no model until it is given one.

        undef: the leaf for polyphones that are too short to answer; with "-" or too few frames, they go to the no leaf
        min_count: the fewest frames for a new leaf
        """
        leaf = self.node(node)
        if leaf.ptree == NONE or leaf.asks or leaf.successors != [NONE] * 3:
            raise JanusError(f"node {node} is not a leaf with a PTree")
        old, names = self.ptree_set[leaf.ptree], [no, yes, undef]
        with self.question_set.all_or_nothing(), self.ptree_set.all_or_nothing(), self.all_or_nothing():
            if (asks := self.question_set.include(question)) is None:
                raise JanusError(f"there is no question to split {node} by")
            shares = self._statistics_of(leaf).divide(asks, min_count, undef != NONE)
            for name, share in zip(names, shares, strict=False):
                self._insert(name, Node(name, None, [NONE] * 3, NONE, name))
                self.ptree_set.create(name).take(old, share)
        leaf.asks, leaf.successors = asks, [no, yes, undef if len(shares) == 3 else no]
        leaf.model = leaf.ptree = NONE
        self._changed()
        if not self.uses(self.ptree_set, old.name):
            self.ptree_set.delete(old.name)
        return names[: len(shares)]

    def parse_context(self, phones: Sequence[str], left: int, right: int) -> Context:
        return parse_context(phones, left, right, self.phones, self.tags)

    def model_for(self, root: str, context: Context, centre: int) -> str:
        """The model for `context[centre]`."""
        leaf = self.leaf_for(root, context, centre)
        if leaf.ptree == NONE:
            return leaf.model
        ptree = self.ptree_set[leaf.ptree]
        if (model := ptree.find(Polyphone(context, centre).padded(self.pad))) != NONE:
            return model
        if (model := ptree.stand_in() if leaf.model == NONE else leaf.model) == NONE:
            raise self._no_model(root, context, centre, leaf)
        return model

    def leaf_for(self, root: str, context: Context, centre: int) -> Node:
        self._forget_if_edited()
        last = self._past_centre_questions(root, context[centre])
        if last.asks:
            last = self._descend(last.name, context, centre)[-1]
        if last.model == NONE and last.ptree == NONE:
            raise self._no_model(root, context, centre, last)
        return last

    def collect(self, states: Iterable[tuple[str, Context]], centre: int) -> None:
        """Add the context of each state, given with its root, to the PTree of its leaf."""
        for leaf, context in [(self.leaf_for(root, context, centre), context) for root, context in states]:
            if leaf.ptree != NONE:
                self.ptree_set[leaf.ptree].collect(Polyphone(context, centre).padded(self.pad), leaf.model)

    def below(self, root: str) -> set[str]:
        """The names of a node and of all that it leads to."""
        found, waiting = set(), [root]
        while waiting:
            name = waiting.pop()
            if name not in found and name in self:
                found.add(name)
                waiting += self.node(name).successors
        return found

    def read(self, file: FilePath) -> None:
        with self.question_set.all_or_nothing():
            super().read(file)

    def rows(self) -> Iterable[Sequence[Nested]]:
        return map(self.line_of, self._items.values())

    def line_of(self, node: Node) -> list[Nested]:
        """Its last field names the model and the PTree, or is the pair {model PTree} where one name cannot say it."""
        name = node.ptree if node.model == NONE else node.model
        plain = node.ptree == (name if name in self.ptree_set else NONE)
        question = node.asks.fields if node.asks else ""
        return [node.name, question, *node.successors, name if plain else [node.model, node.ptree]]

    def uses(self, other: NamedSet[Any], name: str) -> bool:
        nodes = self._items.values()
        if other is self.model_set:
            return any(node.model == name for node in nodes)
        if other is self.question_set:
            return any(node.asks and node.asks.name == name for node in nodes)
        if other is self.ptree_set:
            return any(node.ptree == name for node in nodes)
        if other is self:
            return any(name in node.successors for node in nodes)
        return other is self.phones and name == self.pad

    def _add_row(self, fields: list[str]) -> None:
        self._expect_fields(fields)
        node, question, *successors, model = fields
        if node == NONE:
            raise JanusError(f'"{NONE}" cannot name a node')
        models = self._parse_models(model)
        self._insert(node, Node(node, self.question_set.include(question), successors, *models))

    def _parse_models(self, field: str) -> tuple[str, str]:
        """The model and the PTree that the last field of a line names."""
        if field == NONE or field in self.model_set or field in self.ptree_set:
            return field if field in self.model_set else NONE, field if field in self.ptree_set else NONE
        if " " not in field or len(pair := split_list(field)) != 2:
            raise self.model_set.unknown(field)
        model, ptree = pair
        # Read without its ptreeSet, as a clustered system is, a leaf answers with its own model.
        return name_of_item(self.model_set, model), name_of_item(self.ptree_set, ptree) if self.ptree_set else NONE

    def _statistics_of(self, leaf: Node) -> LeafStatistics:
        return LeafStatistics(self.ptree_set, leaf.ptree, self.question_set, self.pad)

    def _no_model(self, root: str, context: Context, centre: int, last: Node) -> JanusError:
        around = f" in {' '.join(map(repr, context))}" if len(context) > 1 else ""
        return JanusError(
            f"{self.title} has no model for phone {context[centre]}{around}: from {root} it ends at {last.name}"
        )

    def _finish_reading(self, file: FilePath, lines: Mapping[str, int]) -> None:
        for name, line in lines.items():
            for successor in self.node(name).successors:
                if successor == NONE or successor in self:
                    continue
                if successor not in self.model_set:
                    hint = did_you_mean(successor, self)
                    raise JanusError(
                        f"{file}:{line}: successor {quoted(successor)} is neither a node nor a model{hint}"
                    )
                self.add(successor, "", NONE, NONE, NONE, successor)
        inner = [(name, node) for name, node in self._items.items() if node.successors != [NONE] * 3]
        try:
            graphlib.TopologicalSorter({name: node.successors for name, node in inner}).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            line = max(lines.get(name, 0) for name in cycle)
            raise JanusError(f"{file}:{line}: the tree has a cycle: {quoted(' -> '.join(cycle), 200)}") from None

    def _descend(self, root: str, context: Context, centre: int) -> list[Node]:
        """The nodes that a descent visits. It is the inner loop of building any graph, so answers are kept."""
        nodes, truths = self._items, self._truths
        visited = [node := self.node(root)]
        for _ in range(len(nodes)):
            if node.asks is None:
                successor = next((name for name in node.successors if name != NONE), NONE)
            else:
                answer = YES
                for offset, name in node.asks.terms:
                    if not 0 <= centre + offset < len(context):
                        answer = DONT_KNOW
                        continue
                    term = name, context[centre + offset]
                    if (holds := truths.get(term)) is None:
                        holds = truths[term] = self.question_set.holds(*term, self.pad)
                    if not holds:
                        answer = NO
                        break
                successor = node.successors[answer]
            if successor == NONE:
                return visited
            visited.append(node := nodes.get(successor) or self.node(successor))
        raise JanusError(f"{self.title} has a cycle through node {node.name}")

    def _past_centre_questions(self, root: str, phone: TaggedPhone) -> Node:
        """The first node that needs more than the phone itself. The way there is long, and the same in any context."""
        if (root, phone) not in self._shortcuts:
            for node in self._descend(root, (phone,), 0):
                if node.asks and any(offset for offset, _ in node.asks.terms):
                    break
            self._shortcuts[root, phone] = node
        return self._shortcuts[root, phone]

    def _forget_if_edited(self) -> None:
        # This runs for every state of every context. A descent ends above the PTrees.
        questions = self.phones.revision.count + self.phones_set.revision.count + self.tags.revision.count
        if self._edits != (edits := self.revision.count + questions):
            self._edits, self._shortcuts, self._truths = edits, {}, {}
