"""Lattices in HTK's Standard Lattice Format. Its scores are log likelihoods, to the base e unless it names another."""

import math
import re
from collections.abc import Callable, Iterator
from graphlib import CycleError, TopologicalSorter

import numpy as np

from pyjanus.acoustic.scoring import Utterance
from pyjanus.decoder.hypotheses import Label
from pyjanus.decoder.lattice import LINK, NULL, Weights, WordLattice
from pyjanus.decoder.lexical_tree import Role
from pyjanus.errors import JanusError, quoted
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.text import get_encoding, read_lines
from pyjanus.lexicon.dictionary import base_spelling

LN10 = math.log(10)
START, END = Label(Role.START, "(", "("), Label(Role.END, ")", ")")
MARKS = {"!NULL": NULL} | dict.fromkeys(["<s>", "!SENT_START", "!ENTER", "("], START)
MARKS |= dict.fromkeys(["</s>", "!SENT_END", "!EXIT", ")"], END)
SHORT_NAMES = {"UTTERANCE": "U", "NODES": "N", "LINKS": "L", "time": "t", "WORD": "W", "var": "v", "START": "S"}
SHORT_NAMES |= {"END": "E", "acoustic": "a", "language": "l"}

_FIELD = re.compile(r"""(\w+)=(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\\s])+)'|((?:\\.|\S)*))(?:\s+|$)""")
_ESCAPE = re.compile(rb"\\([0-3][0-7][0-7]|.)")
_NUMBERED = re.compile(r"(.+)\(([2-9]|[1-9]\d+)\)")


def write_slf(file: FilePath, lattice: WordLattice) -> None:
    def lines() -> Iterator[str]:
        yield "VERSION=1.0"
        if lattice.utterance.name:
            yield f"UTTERANCE={_escaped(lattice.utterance.name)}"
        yield f"lmscale={lattice.weights.weight / LN10:.10g} wdpenalty={0 - lattice.weights.penalty:.10g}"
        yield f"N={len(lattice.frames)} L={len(lattice.links)}"
        for node, frame in enumerate(lattice.frames.tolist()):
            yield f"I={node} t={round(frame * lattice.utterance.shift, 7)}"
        names = [_spelt(label) for label in lattice.labels]
        for number, (source, target, label, acoustic, lm) in enumerate(lattice.links.tolist()):
            yield f"J={number} S={source} E={target} {names[label]} a={0 - acoustic:.4f} l={0 - lm * LN10:.6f}"

    write_lines(file, lines())


def read_slf(file: FilePath, role_of: Callable[[str], Role], weights: Weights, shift: float = 0.01) -> WordLattice:
    """`weights` stand in for those that the file lacks. `shift` is the seconds from one frame to the next."""
    header, nodes, links = _Line(str(file), {}), {}, []
    for number, text in read_lines(file, comments=("#",)):
        line = _parse(f"{file}:{number}", text)
        if "SUBLAT" in line.fields or "I" in line.fields and "L" in line.fields:
            raise line.error("sub-lattices are not supported")
        if "J" in line.fields:
            links.append(line)
        elif "I" in line.fields:
            nodes[line.number("I")] = line
        else:
            header.fields |= line.fields
    if (promised := (header.number("N"), header.number("L"))) != (len(nodes), len(links)) or not links:
        found = f"{len(nodes)} and {len(links)}"
        raise header.error("its header promises {:g} nodes and {:g} links, but it has ".format(*promised) + found)
    if (base := header.number("base", math.e)) <= 1:
        raise header.error("the scores must be logarithms, to a base above 1")
    places, unit = _ordered(header, nodes, links), math.log(base)
    labels: dict[Label, int] = {}
    table = np.empty(len(links), LINK)
    for row, line in enumerate(links):
        label = _label(line if "W" in line.fields else nodes[line.number("E")], role_of)
        acoustic, lm = -unit * line.number("a", 0), -unit * line.number("l", 0) / LN10
        table[row] = (
            places[line.number("S")],
            places[line.number("E")],
            labels.setdefault(label, len(labels)),
            acoustic,
            lm,
        )
    frames = np.array([round(nodes[node].number("t", 0) / shift) for node in places], np.int32)
    if frames[0] < 0 or (frames[table["target"]] < frames[table["source"]]).any():
        raise header.error("a link goes back in time")
    utterance = Utterance(header.fields.get("U", ""), (), 0.0, shift)
    weight = header.number("lmscale", weights.weight / LN10) * LN10
    penalty = 0 - unit * header.number("wdpenalty", -weights.penalty / unit)
    return WordLattice.of(list(labels), frames, table, weights, utterance, True).weighted(weight, penalty)


class _Line:
    def __init__(self, place: str, fields: dict[str, str]) -> None:
        self.place, self.fields = place, fields

    def error(self, problem: str) -> JanusError:
        return JanusError(f"{self.place}: {problem}")

    def number(self, name: str, default: float | None = None) -> float:
        if name not in self.fields:
            if default is None:
                raise self.error(f"the field {name}= is missing")
            return default
        try:
            value = float(self.fields[name])
        except ValueError:
            value = math.nan
        if not abs(value) < (1e6 if name == "t" else 1e30):
            raise self.error(f"expected a number after {name}= but got {quoted(self.fields[name])}")
        return value


def _parse(place: str, text: str) -> _Line:
    line, position = _Line(place, {}), 0
    while position < len(text):
        if not (match := _FIELD.match(text, position)):
            raise line.error(f"not an SLF lattice: expected NAME=VALUE but got {quoted(text[position:])}")
        value = _ESCAPE.sub(_unescaped, (match[2] or match[3] or match[4] or "").encode(get_encoding()))
        line.fields[SHORT_NAMES.get(match[1], match[1])] = value.decode(get_encoding(), "replace")
        position = match.end()
    return line


def _ordered(header: _Line, nodes: dict[float, _Line], links: list[_Line]) -> dict[float, int]:
    """New numbers for the nodes that have links, such that every link leads upwards."""
    sorter = TopologicalSorter[float]()
    for line in links:
        source, target = line.number("S"), line.number("E")
        if source not in nodes or target not in nodes:
            raise line.error(f"there is no node {target if source in nodes else source:g}")
        sorter.add(target, source)
    sources, targets = ({line.number(end) for line in links} for end in "SE")
    if len(sources - targets) > 1 or len(targets - sources) > 1:
        raise header.error("a lattice must have one first node and one last node")
    try:
        return {node: place for place, node in enumerate(sorter.static_order())}
    except CycleError:
        raise header.error("its links form a loop, so it is a grammar and not a lattice") from None


def _label(line: _Line, role_of: Callable[[str], Role]) -> Label:
    name, variant = line.fields.get("W", "!NULL"), line.number("v", 1)
    word = base_spelling(name)
    return MARKS.get(word) or Label(role_of(word), word, f"{name}({variant:g})" if variant > 1 else name)


def _spelt(label: Label) -> str:
    if label.role in (Role.START, Role.END) and label != NULL:
        return "W=<s>" if label.role == Role.START else "W=</s>"
    numbered = _NUMBERED.fullmatch(label.variant)
    return f"W={_escaped(numbered[1])} v={numbered[2]}" if numbered else f"W={_escaped(label.variant)}"


def _escaped(name: str) -> str:
    return re.sub(r"""^['"]|[\\\s]""", r"\\\g<0>", name)


def _unescaped(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8)]) if len(match[1]) == 3 else match[1]
