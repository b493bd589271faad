import os

import pytest

from pyjanus import JanusError, System
from tests.tasks import toy_task


@pytest.mark.parametrize(
    "deed",
    [
        "exec touch done",
        "close [open done w]",
        "$fes:M.data bsave done",
        "$fes setDesc {exec touch done}; $fes access {}",
    ],
)
def test_a_loaded_description_does_nothing_outside_unless_it_is_trusted(deed, janus):
    task = toy_task()
    janus["fs"] = task.fs
    janus.eval(f"fs FMatrix M 1; fs setDesc {{{deed}}}")
    System(task.hmm).save("system")
    with pytest.raises(JanusError, match="-trust 1"):
        System("system").hmm.amodel_set.senone_set.eval({})
    assert not os.path.exists("done")
    senones = System("system", trust=True).hmm.amodel_set.senone_set
    senones.eval({})
    senones.eval({})
    assert os.path.exists("done")
