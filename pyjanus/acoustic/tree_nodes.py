"""A tree's nodes: the plain data that it keeps, and the view through which one is edited."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pyjanus.acoustic.ptrees import NONE, name_of_item
from pyjanus.acoustic.questions import DONT_KNOW, NO, YES, Question
from pyjanus.errors import JanusError
from pyjanus.files.lists import Nested
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import option

if TYPE_CHECKING:
    from pyjanus.acoustic.tree import Tree


@dataclass(eq=False)
class Node:
    """A question with a successor for each answer, or a leaf with a model. "-" stands for none."""

    name: str
    asks: Question | None
    successors: list[str]
    model: str
    ptree: str = NONE


def _successor(answer: int, doc: str) -> Any:
    def read(self: "TreeNode") -> str:
        return self.node.successors[answer]

    def write(self: "TreeNode", value: str) -> None:
        if value != NONE and self.name in self.tree.below(self.tree[value].name):
            raise JanusError(f"{value} leads to {self.name}, so the tree would have a cycle")
        self.node.successors[answer] = value
        self.tree.revision.count += 1

    read.__doc__ = doc
    return property(option(read), write)


class TreeNode(JanusObject):
    """A question with a successor for each answer, or a leaf with a model. "-" stands for none."""

    def __init__(self, tree: "Tree", node: Node) -> None:
        self.tree, self.node, self.name = tree, node, node.name

    @property
    @option
    def question(self) -> str:
        """the question's terms"""
        return self.node.asks.name if self.node.asks else ""

    @question.setter
    def question(self, value: str) -> None:
        self.node.asks = self.tree.question_set.include(value)
        self.tree.revision.count += 1

    no = _successor(NO, "the successor when the answer is no")
    yes = _successor(YES, "the successor when the answer is yes")
    undef = _successor(DONT_KNOW, "the successor when the context is too short to tell")

    @property
    def model(self) -> str:
        return self.node.model

    @model.setter
    def model(self, value: int | str) -> None:
        self.node.model = name_of_item(self.tree.model_set, value)
        self.tree.revision.count += 1

    @property
    @option
    def model_(self) -> int | str:
        """index of the model of a descent that ends here, or -1; it can be set by name too"""
        return self.tree.model_set.index(self.node.model)

    @model_.setter
    def model_(self, value: int | str) -> None:
        self.model = value

    @property
    @option
    def ptree(self) -> int | str:
        """index of the PTree that hangs here, or -1; it can be set by name too"""
        return self.tree.ptree_set.index(self.node.ptree)

    @ptree.setter
    def ptree(self, value: int | str) -> None:
        self.node.ptree = name_of_item(self.tree.ptree_set, value)
        self.tree.revision.count += 1

    @property
    @option
    def name_(self) -> str:
        """the node's name"""
        return self.name

    def puts(self) -> list[Nested]:
        """Return the node's line of the description."""
        return self.tree.line_of(self.node)

    def summary(self) -> str:
        return f"asks {self.question}" if self.node.asks else f"model {self.model}"
