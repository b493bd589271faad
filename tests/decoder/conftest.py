import shutil

import pytest

from benchmarks.generated_task import LOAD, generate


@pytest.fixture(scope="session")
def task_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("task"))
        generate(words=60, sentences=2000, utterances=6, gaussians=1, noise=0.7)
    return folder


@pytest.fixture
def task(janus, task_folder):
    """An interpreter with the triphone models and the 60-word dictionary of a generated task, whose files are here."""
    shutil.copytree(task_folder, ".", dirs_exist_ok=True)
    janus.eval(LOAD + "cbs load weights")
    return janus


@pytest.fixture
def lexicon(janus):
    """An interpreter with a small dictionary, and models that have no trees."""
    janus.eval("""
        [Phones phones] add SIL A B
        Tags tags; PhonesSet phonesSet; FeatureSet fs; TmSet tms
        Tree dst phones phonesSet tags [DistribSet dss [CodebookSet cbs fs]]
        TopoSet tps [SenoneSet sns [DistribStream stream dss dst]] tms
        AModelSet amo [Tree ttree phones phonesSet tags tps] ROOT
        Dictionary dict phones tags
        foreach {word spelling} {
            ( SIL  ) SIL  $ SIL  SIL SIL  ONE A  ONE(2) {B A}  TWO B  O'CLOCK {A A}  ÉTÉ {A B}  UM {B B}  +BREATH+ B
        } { dict add $word $spelling }
        proc vocab {args} { Vocab voc {*}$args -dictionary dict -acousticModel amo }
    """)
    return janus
