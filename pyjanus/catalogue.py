"""Everything that Tcl and `import pyjanus` offer, by name. Modules are imported on first use, for a quick start."""

import importlib
from typing import Any

TYPES = {
    "FMatrix": "matrices.matrix",
    "DMatrix": "matrices.matrix",
    "FVector": "matrices.vector",
    "DVector": "matrices.vector",
    "SVector": "matrices.vector",
    "DBase": "dbase.dbase",
    "FeatureSet": "features.feature_set",
    "FBMatrix": "features.filterbank",
    "FeatureStore": "features.store",
    "SpeakerNorm": "features.speaker_norm",
    "Phones": "lexicon.phones",
    "PhonesSet": "lexicon.phones",
    "Tags": "lexicon.phones",
    "Dictionary": "lexicon.dictionary",
    "CodebookSet": "acoustic.codebooks",
    "DistribSet": "acoustic.distributions",
    "RewriteSet": "acoustic.trainable",
    "QuestionSet": "acoustic.questions",
    "Tree": "acoustic.tree",
    "PTree": "acoustic.ptrees",
    "PTreeSet": "acoustic.ptrees",
    "DistribStream": "acoustic.senones",
    "SenoneSet": "acoustic.senones",
    "TmSet": "acoustic.topology",
    "TopoSet": "acoustic.topology",
    "AModelSet": "acoustic.phone_models",
    "HMM": "alignment.hmm",
    "Path": "alignment.path",
    "LDA": "lda.lda",
    "SkipList": "parallel.skips",
    "LabelStore": "alignment.label_store",
    "Trainer": "training.passes",
    "SampleSet": "training.samples",
    "PolyphoneSet": "training.polyphones",
    "MLLT": "training.mllt",
    "NeuralNet": "training.neural_net",
    "Adapter": "adaptation.adapter",
    "WarpPicker": "adaptation.warp_picker",
    "MLAdapt": "adaptation.ml_adapt",
    "SignalAdapt": "adaptation.signal_adapt",
    "System": "system.system",
    "FolderLock": "workspace.bookkeeping",
    "PLDA": "plda.backend:PldaBackend",
    "Scores": "plda.scores",
    "Vocab": "decoder.vocab",
    "Lm": "decoder.language_model",
    "Search": "decoder.search",
    "TreeFwd": "decoder.search",
    "FlatFwd": "decoder.search",
    "Lattice": "decoder.lattice_objects",
    "LatticeSet": "decoder.lattice_objects",
    "PHMMSet": "decoder.ibis",
    "LCMSet": "decoder.ibis",
    "RCMSet": "decoder.ibis",
    "SVocab": "decoder.ibis",
    "LingKS": "decoder.ibis",
    "SVMap": "decoder.ibis",
    "STree": "decoder.ibis",
    "LTree": "decoder.ibis",
    "SPass": "decoder.ibis",
    "WordErrors": "decoder.word_errors",
}
"""Tcl type: the module that has the class of that name (or "module:Class")."""

VALUE_TYPES = ("FMatrix", "DMatrix", "FVector", "DVector", "SVector", "FBMatrix")
"""The types that a description can make in a restricted interpreter."""

COMMANDS = {
    "types": "tcl.help:types",
    "help": "tcl.help:help_on",
    "nameObject": "tcl.naming:name_object",
    "readList": "files.commands:read_list",
    "readText": "files.commands:read_whole",
    "writeLines": "files.commands:write_list",
    "addModel": "acoustic.initial:add_model",
    "importCorpus": "workspace.importer:import_corpus",
    "readFlags": "workspace.flags:read_flags",
    "describeFlags": "workspace.flags:describe_flags",
    "checksum": "workspace.bookkeeping:checksum",
    "writeVocabulary": "workspace.vocabulary:write_vocabulary",
    "skipUtterance": "parallel.skips:skip_utterance",
    "alignCorpus": "system.corpus:align_corpus",
    "transcribeCorpus": "system.corpus:transcribe_corpus",
    "fgets": "parallel.work_list:fgets",
    "parallelForeach": "tcl.parallel:parallel_foreach",
}
"""Tcl command: "module:function". A parameter annotated `Interpreter` is given the interpreter that calls."""

PYTHON_ONLY = {
    "Interpreter": "tcl.interpreter",
    "JanusError": "errors",
    "UtteranceError": "errors",
    "Utterance": "acoustic.scoring",
    "JanusExit": "errors",
    "JanusObject": "objects.base",
    "Option": "objects.marks",
    "command": "objects.marks",
    "option": "objects.marks",
    "Feature": "features.feature",
    "parallel_map": "parallel.functions",
    "load_pickle": "pickles",
    "set_encoding": "files.text",
    "read_ark": "kaldi.tables",
    "write_ark": "kaldi.tables",
    "read_vectors": "kaldi.vectors",
    "import_corpus": "workspace.importer",
    "align_corpus": "system.corpus",
    "transcribe_corpus": "system.corpus",
}

NOT_BUILT = """
    CodebookMap Cbcfg DCovMatrix Dscfg DurationSet FArray FCovMatrix GLat IArray IMatrix List
    MLNorm ModelArray XWModelSet
    featureSetInit
"""
"""Janus's types and library procs that pyjanus lacks."""

PARTS_ONLY = """
    AModel Codebook CodebookAccu CodebookMapItem DBaseIdx DictWord Distrib DistribAccu Duration Feature Hypo HypoList
    LatNode LDAClass MLAdaptItem MLNormClass PathItem PathItemList Phone PhoneGraph PTreeNode Question Rewrite
    SampleSetClass Senone SenoneTag StateGraph Tag Topo TreeNode Word WordGraph XWModel
"""
"""Janus's types that are items or sub-objects of others."""


def load(name: str, where: str) -> Any:
    module, _, attribute = where.partition(":")
    return getattr(importlib.import_module(f"pyjanus.{module}"), attribute or name)
