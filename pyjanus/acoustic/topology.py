"""How a phone's states are strung together: transition models and topologies."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from pyjanus.acoustic.senones import SenoneSet
from pyjanus.errors import JanusError, quoted
from pyjanus.files.lists import Nested, split_list
from pyjanus.objects.base import JanusObject
from pyjanus.objects.marks import command
from pyjanus.objects.sets import DescribedSet, NamedSet

MAX_STATES = 100

Transitions = tuple[tuple[int, float], ...]
"""(jump, cost) pairs. Jump 0 is the self-loop; a jump past a phone's last state leaves the phone."""


class Tm(JanusObject):
    """The transitions out of one state."""

    def __init__(self, name: str, transitions: Transitions) -> None:
        self.name, self.transitions = name, transitions

    def puts(self) -> list[Nested]:
        """Return the name and the {jump cost} pairs."""
        return [self.name, [(str(jump), repr(cost).removesuffix(".0")) for jump, cost in self.transitions]]

    def summary(self) -> str:
        return str(dict(self.transitions))


class TmSet(DescribedSet[Tm]):
    """Transition models. A line of its file is `name {{jump cost} ...}`; the costs are added as they are."""

    noun = "transition model"
    fields = ("name", "{{jump cost} ...}")

    @command
    def add(self, name: str, transitions: Sequence[Sequence[float]]) -> None:
        """Add a transition model.

        transitions: {jump cost} pairs, where jump 0 is the self-loop, 1 the next state and 2 a skip
        """
        if not transitions or any(len(pair) != 2 for pair in transitions):
            raise JanusError(f"transition model {name} must be a list of {{jump cost}} pairs")
        for jump, cost in transitions:
            if jump not in range(MAX_STATES + 1) or not math.isfinite(cost):
                raise JanusError(
                    f"{name}: {{{jump:g} {cost:g}}} needs a whole jump of 0 to {MAX_STATES} and a finite cost"
                )
        pairs = {int(jump): float(cost) for jump, cost in transitions}
        if len(pairs) < len(transitions):
            raise JanusError(f"transition model {name} gives a jump twice")
        self._insert(name, Tm(name, tuple(pairs.items())))

    def rows(self) -> Iterable[Sequence[Nested]]:
        return (model.puts() for model in self.values())

    def _add_row(self, fields: list[str]) -> None:
        self._expect_fields(fields)
        try:
            self.add(fields[0], [[float(word) for word in split_list(pair)] for pair in split_list(fields[1])])
        except ValueError:
            raise JanusError(f"{quoted(fields[1])} must be a list of {{jump cost}} pairs of numbers") from None


class Topo(JanusObject):
    """For each state of a phone, a root in the distribution tree and a transition model."""

    def __init__(self, name: str, roots: tuple[str, ...], transition_models: tuple[str, ...]) -> None:
        self.name, self.roots, self.transition_models = name, roots, transition_models

    def puts(self) -> list[Nested]:
        """Return the name, the roots and the transition models."""
        return [self.name, self.roots, self.transition_models]

    def summary(self) -> str:
        return " ".join(self.roots)


class TopoSet(DescribedSet[Topo]):
    """Topologies. A line of its file is `name {root ...} {transitionModel ...}`, with one of each for every state."""

    noun = "topology"
    fields = ("name", "{roots}", "{transition models}")
    parts = ["senone_set", "tm_set"]
    holds_models = True

    def __init__(self, senone_set: SenoneSet, tm_set: TmSet) -> None:
        super().__init__()
        self.senone_set, self.tm_set = senone_set, tm_set

    @command
    def add(self, name: str, roots: Sequence[str], transition_models: Sequence[str]) -> None:
        """Add a topology."""
        if not 1 <= len(roots) <= MAX_STATES or len(roots) != len(transition_models):
            raise JanusError(
                f"topology {name} has {len(roots)} roots and {len(transition_models)} transition models;"
                f" it needs one of each for each of 1 to {MAX_STATES} states"
            )
        for stream in self.senone_set.stream:
            for root in roots if stream.tree else ():  # an empty tree is yet to be filled
                stream.tree.position(root)
        reached = {0}
        for state, model in enumerate(transition_models):
            jumps = [jump for jump, _ in self.tm_set[model].transitions]
            reached |= {state + jump for jump in jumps if state in reached}
        if max(reached) < len(roots):
            raise JanusError(f"topology {name} has no way out: no jump leads past its last state")
        self._insert(name, Topo(name, tuple(roots), tuple(transition_models)))

    def rows(self) -> Iterable[Sequence[Nested]]:
        return (topology.puts() for topology in self.values())

    def uses(self, other: NamedSet[Any], name: str) -> bool:
        if other is self.tm_set:
            return any(name in topology.transition_models for topology in self.values())
        is_tree = any(other is stream.tree for stream in self.senone_set.stream)
        return is_tree and any(name in topology.roots for topology in self.values())

    def _add_row(self, fields: list[str]) -> None:
        self._expect_fields(fields)
        self.add(fields[0], split_list(fields[1]), split_list(fields[2]))
