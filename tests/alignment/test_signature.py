from tests.tasks import split_leaf, toy_task


def test_the_signature_follows_all_that_chooses_senones_and_no_weights():
    task = toy_task()
    seen = [task.hmm.signature]
    task.cbs["A-b"].means += 1
    assert task.hmm.signature == toy_task(seed=1).hmm.signature == seen[0]
    task.sets.add("SOME", "A")
    for edit in (
        lambda: split_leaf(task, "A-b", "-1=SOME"),
        lambda: task.sets["SOME"].add("B"),
        lambda: setattr(task.tree, "pad_phone", 1),
        lambda: task.dict.tag_boundaries(),
    ):
        edit()
        assert task.hmm.signature not in seen
        seen.append(task.hmm.signature)
    assert toy_task(streams=2).hmm.signature == ""
