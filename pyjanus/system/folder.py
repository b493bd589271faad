"""A system's folder. Its file `system` names the numbered sub-folder with the ordinary description and weight files.

A save fills a new sub-folder and then replaces that one file, which is how it is atomic.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

from pyjanus.acoustic.codebooks import CodebookSet
from pyjanus.acoustic.distributions import DistribSet
from pyjanus.acoustic.phone_models import AModelSet
from pyjanus.acoustic.senones import DistribStream, SenoneSet
from pyjanus.acoustic.topology import TmSet, TopoSet
from pyjanus.acoustic.tree import Tree
from pyjanus.adaptation.adapter import ADAPTER_FORMAT
from pyjanus.alignment.hmm import HMM
from pyjanus.errors import JanusError, log
from pyjanus.features.evaluation import AccessStep, Description
from pyjanus.features.feature_set import FeatureSet
from pyjanus.features.speaker_norm import SpeakerNorm
from pyjanus.files import FilePath
from pyjanus.files.atomic import write_lines
from pyjanus.files.stored import Arrays, StoredFormat
from pyjanus.files.text import encoded_as, read_text
from pyjanus.lexicon.dictionary import Dictionary
from pyjanus.lexicon.phones import Phones, PhonesSet, Tags
from pyjanus.objects.sets import DescribedSet
from pyjanus.system.words import LEXICON_FORMAT, LM_FORMAT
from pyjanus.tcl.script import Script

SYSTEM_FORMAT = StoredFormat("system", 3)
"""Version 2 added "norm", "parts" and "ptrees", and version 3 "variantCosts"."""
NORM_FORMAT = StoredFormat("speaker normalisation")
DISTRUST = "if you trust the system, load it with -trust 1 (from Python, trust=True)"
INDEX = "system"
PREFIX = "files-"
ENCODING = "utf-8"
"""So that a system opens anywhere, whatever --encoding it was trained under."""
_STEPS = {"featdesc": ("description", Description), "feataccess": ("access_step", AccessStep)}
PARTS = {"lexicon": LEXICON_FORMAT, "langmod": LM_FORMAT, "adapter": ADAPTER_FORMAT}
"""The files that a system may have besides those of its HMM."""

Parts = dict[str, tuple[dict[str, Any], Arrays]]


def save_system(folder: FilePath, hmm: HMM, settings: dict[str, str], parts: Parts) -> None:
    root, senone_set = Path(folder), hmm.amodel_set.senone_set
    feature_set = senone_set.feature_set
    if any(stream.distrib_set.codebook_set.feature_set is not feature_set for stream in senone_set.stream):
        raise JanusError("the streams use several feature sets; a saved system has one")
    if feature_set.description is None:
        raise JanusError(f"{feature_set.title} has no description, so the system has no front end")
    root.mkdir(parents=True, exist_ok=True)
    older = [each for each in root.glob(PREFIX + "*") if each.name.removeprefix(PREFIX).isdecimal()]
    if not (root / INDEX).is_file() and any(each not in older and each.name[0] != "." for each in root.iterdir()):
        raise JanusError(f"{folder}: the folder has other files in it; a system needs one of its own")
    files = root / f"{PREFIX}{1 + max((int(each.name.removeprefix(PREFIX)) for each in older), default=0)}"
    files.mkdir()
    try:
        with encoded_as(ENCODING):
            facts = settings | {"files": files.name, "parts": list(parts)} | _write_files(files, hmm)
            for name, part in parts.items():
                PARTS[name].save(files / name, *part)
            _check_front_end(
                _read_front_end(files, facts, feature_set.stored_matrices(), True), senone_set, settings["audioKey"]
            )
    except BaseException:
        shutil.rmtree(files)
        raise
    SYSTEM_FORMAT.save(root / INDEX, facts, feature_set.stored_matrices())
    for each in older:
        shutil.rmtree(each)


def load_system(folder: FilePath, trust: bool) -> tuple[HMM, dict[str, Any], Parts]:
    if not os.path.isfile(os.path.join(folder, INDEX)):
        cause = f'there is no file "{INDEX}" in it' if os.path.isdir(folder) else "there is no such folder"
        raise JanusError(f"{folder}: not a saved system: {cause}; the recipe saves one as WORKSPACE/exp/final")
    facts, matrices = SYSTEM_FORMAT.load(os.path.join(folder, INDEX))
    files = Path(folder, facts["files"])

    def read(described: Any, name: str) -> Any:
        described.read(files / name)
        return described

    def read_tree(name: str, models: DescribedSet[Any]) -> Tree:
        tree = Tree(phones, read(PhonesSet(), f"{name}.sets"), tags, models)
        if name in facts.get("ptrees", ()):
            read(tree.ptree_set, f"{name}.ptrees")
        tree.pad = facts["pads"][name]
        return read(tree, name)

    with encoded_as(ENCODING):
        feature_set = _read_front_end(files, facts, matrices, trust)
        phones, tags = read(Phones(), "phones"), read(Tags(), "tags")
        codebook_sets: dict[int, CodebookSet] = {}
        streams = []
        for number, (weight, codebooks) in enumerate(facts["streams"]):
            if codebooks not in codebook_sets:
                codebook_sets[codebooks] = read(CodebookSet(feature_set), f"cbs{codebooks}-desc")
                codebook_sets[codebooks].load(files / f"cbs{codebooks}-weights")
            distrib_set = read(DistribSet(codebook_sets[codebooks]), f"dss{number}-desc")
            distrib_set.load(files / f"dss{number}-weights")
            streams.append(DistribStream(distrib_set, read_tree(f"tree{number}-desc", distrib_set)))
            streams[-1].weight = weight
        senone_set = SenoneSet(streams)
        senone_set.score_fct = facts["scoreFct"]
        topo_set = read(TopoSet(senone_set, read(TmSet(), "trans")), "topoSet")
        amodel_set = AModelSet(read_tree("topoTree", topo_set), facts["root"])
        hmm = HMM(read(Dictionary(phones, tags), "dict"), amodel_set)
    for name, cost in facts.get("variantCosts", {}).items():
        hmm.dict[name].cost = cost
    return hmm, facts, {name: PARTS[name].load(files / name) for name in facts.get("parts", ())}


def _write_files(files: Path, hmm: HMM) -> dict[str, Any]:
    amodel_set = hmm.amodel_set
    senone_set, topo_set = amodel_set.senone_set, amodel_set.topo_set
    trees = {"topoTree": amodel_set.tree} | {f"tree{n}-desc": stream.tree for n, stream in enumerate(senone_set.stream)}
    users: list[Dictionary | Tree] = [hmm.dict, *trees.values()]
    described: dict[str, DescribedSet[Any]] = {
        "phones": Phones(list({name: None for user in users for name in user.phones})),
        "tags": Tags(list({name: None for user in users for name in user.tags})),
        "dict": hmm.dict,
        "trans": topo_set.tm_set,
        "topoSet": topo_set,
        **trees,
        **{f"{name}.sets": tree.phones_set for name, tree in trees.items()},
        **{f"{name}.ptrees": tree.ptree_set for name, tree in trees.items() if tree.hung_ptrees},
    }
    streams, numbers = [], dict[int, int]()
    for number, stream in enumerate(senone_set.stream):
        codebook_set = stream.distrib_set.codebook_set
        if numbers.setdefault(id(codebook_set), number) == number:
            described[f"cbs{number}-desc"] = codebook_set
            codebook_set.save(files / f"cbs{number}-weights")
        described[f"dss{number}-desc"] = stream.distrib_set
        stream.distrib_set.save(files / f"dss{number}-weights")
        streams.append((stream.weight, numbers[id(codebook_set)]))
    for name, each in described.items():
        mark, each.comment_char = each.comment_char, ";"  # the sets that load the files have the default
        try:
            each.write(files / name)
        finally:
            each.comment_char = mark
    feature_set = senone_set.feature_set
    for name, (attribute, _) in _STEPS.items():
        if isinstance(step := getattr(feature_set, attribute), Script):
            write_lines(files / name, [step.text.rstrip("\n")])
    if feature_set.norm is not None:
        NORM_FORMAT.save(files / "norm", *feature_set.norm.shared_parts())
    if not isinstance(feature_set.description, Script):
        log.info("a Python function cannot be saved: load this system with System.load(folder, description)")
    return {
        "root": amodel_set.root,
        "pads": {name: tree.pad for name, tree in trees.items()},
        "ptrees": [name for name, tree in trees.items() if tree.hung_ptrees],
        "streams": streams,
        "variantCosts": {name: entry.cost for name, entry in hmm.dict.items() if entry.cost},
        "norm": feature_set.norm is not None,
        "scoreFct": senone_set.score_fct,
        "samplingRate": feature_set.sampling_rate,
        "frameShift": feature_set.frame_shift,
        "steps": [name for name in _STEPS if (files / name).exists()],
    }


def _read_front_end(files: Path, facts: dict[str, Any], matrices: dict[str, Any], trust: bool) -> FeatureSet:
    feature_set = FeatureSet()
    feature_set.sampling_rate, feature_set.frame_shift = facts["samplingRate"], facts["frameShift"]
    feature_set.restore_matrices(matrices)
    for name in facts["steps"]:
        attribute, annotation = _STEPS[name]
        script = Script(read_text(files / name), get_args(annotation)[1], str(files / name), "" if trust else DISTRUST)
        setattr(feature_set, attribute, script)
    if facts.get("norm"):
        feature_set.norm = SpeakerNorm.from_shared_parts(*NORM_FORMAT.load(files / "norm"))
    return feature_set


def _check_front_end(saved: FeatureSet, senone_set: SenoneSet, audio_key: str) -> None:
    """Compute the last utterance from the saved parts alone: a description can use anything in its interpreter."""
    original = senone_set.feature_set
    features = [name for stream in senone_set.stream for name in stream.distrib_set.mixtures.features]
    if not (
        original.record and isinstance(original.description, Script) and all(name in original for name in features)
    ):
        return
    from pyjanus.tcl.interpreter import Interpreter

    try:
        with Interpreter() as fresh:
            fresh["fs"] = saved
            record = {audio_key: next(iter(original.files_read), "")} | original.record
            with suppress(JanusError):  # aligning a recording does without the access step
                record |= saved.access(original.record)
            saved.eval(record, access=False)
        for name in features:
            saved.position(name)
    except JanusError as error:
        raise JanusError(
            f"the feature description does not work on its own ({error}); store the matrices that it uses in the set,"
            " as in: fs FMatrix NAME matrix"
        ) from None
