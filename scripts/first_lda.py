"""First LDA in plain Python, with no Tcl and no tkinter.

    python first_lda.py WORKSPACE [MATRIX]

The workspace has prepare/, inienv/ and data/, as `pyjanus --demo WORKSPACE` lays them out.
"""

import argparse
import pathlib
from collections.abc import Mapping

from pyjanus import LDA, CodebookSet, DBase, DistribSet, DMatrix, FeatureSet, FMatrix, Path


def first_lda(workspace: pathlib.Path) -> LDA:
    def describe(features: FeatureSet, record: Mapping[str, str]) -> None:
        features.read_adc("ADC", workspace / "data" / "audio" / record["adc"], offset="mean")
        features.adc2mel("MSC", "ADC", "16ms")

    features = FeatureSet()
    features.set_desc(describe)
    codebooks = CodebookSet(features)
    codebooks.read(workspace / "inienv" / "cbs-desc")
    distributions = DistribSet(codebooks)
    distributions.read(workspace / "inienv" / "dss-desc")

    lda = LDA(features, "MSC", 16)
    for index, name in enumerate(distributions):
        lda.add(name)
        lda.map(index, class_=name)

    path = Path()
    with DBase(workspace / "prepare" / "dbase.dat") as records:
        for utterance in (workspace / "prepare" / "trainIDs").read_text(encoding="utf-8").split():
            features.eval(records[utterance])
            path.read_labels(workspace / "data" / "labels" / utterance, distributions)
            lda.accu(path)
    lda.update()
    return lda


def main() -> None:
    parser = argparse.ArgumentParser(description="Train an LDA matrix on a workspace's labelled utterances.")
    parser.add_argument("workspace", type=pathlib.Path)
    parser.add_argument("matrix", nargs="?", default="lda.bmat", help="the file to write (default: lda.bmat)")
    options = parser.parse_args()

    lda = first_lda(options.workspace)
    transform, eigenvalues = DMatrix(), DMatrix()
    transform.simdiag(eigenvalues, lda.matrix_t, lda.matrix_w)
    FMatrix(transform).bsave(options.matrix)
    print("eigenvalues:", *(f"{value:.2f}" for value in eigenvalues.array.diagonal()))


if __name__ == "__main__":
    main()
