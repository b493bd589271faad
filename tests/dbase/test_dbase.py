import gzip
import pickle
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyjanus import JanusError
from pyjanus.dbase import dbase, records
from pyjanus.dbase.dbase import DBase

FIXTURES = Path(__file__).parent.parent / "fixtures" / "corpus"
TEXT = "b {{utt b} {text TWO WORDS}}\na {{utt a} {text {ÇA VA}}}\n"
RECORDS = {"b": {"utt": "b", "text": "TWO WORDS"}, "a": {"utt": "a", "text": "ÇA VA"}}


def saved(text=TEXT, name="db.dat"):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


@pytest.fixture
def always_cache(monkeypatch):
    monkeypatch.setattr(dbase, "MIN_RECORDS_TO_CACHE", 1)


def test_is_a_mapping_in_file_order():
    db = DBase(saved())
    assert list(db.items()) == list(RECORDS.items())
    assert (len(db), "a" in db, "c" in db, db.get("c")) == (2, True, False, None)
    assert repr(db) == "<DBase: 2 records in db.dat>"


def test_from_tcl(janus):
    janus.eval(f"[DBase db] open {saved()} db.idx -mode r")
    assert janus.eval("db") == janus.eval("db list") == "b a"
    assert janus.eval("db get b") == "{utt b} {text TWO WORDS}"
    assert janus.eval("list [db first] [db next] [db next] [db first] [db configure -itemN]") == "b a {} b 2"
    with pytest.raises(JanusError, match='no key "bb7" in db.dat'):
        janus.eval("db get bb7")


@pytest.mark.parametrize(
    ("line", "key", "record"),
    [
        ("k {a 1} {b 2 3}", "k", {"a": "1", "b": "2 3"}),
        ("k {a 1}", "k", {"a": "1"}),
        ("k {}", "k", {}),
        ("{two words} {{a 1}}", "two words", {"a": "1"}),
        ("{SPK s} {UTT u} {FROM 0.5}", "u", {"SPK": "s", "UTT": "u", "FROM": "0.5"}),
        ("{SPK s} {SEGS u v}", "s", {"SPK": "s", "SEGS": "u v"}),
        ("{{utt u} {a 1}}", "u", {"utt": "u", "a": "1"}),
        ("{UTT u}", "u", {"UTT": "u"}),
    ],
)
def test_forms_of_a_line(line, key, record):
    assert dict(DBase(saved(line))) == {key: record}


@pytest.mark.parametrize(
    "variant",
    [
        TEXT.replace("\n", "\r\n"),
        "\ufeff" + TEXT,
        TEXT.replace(" {{", "\t{{").replace("\n", "  \n\n"),
        "; a comment\n  " + TEXT.rstrip(),
    ],
)
def test_files_as_people_save_them(variant):
    assert dict(DBase(saved(variant))) == RECORDS
    with DBase(saved(gzip.compress(variant.encode()), "db.gz"), mode="rw") as packed, DBase("db.dat", mode="rw") as db:
        packed["c"] = db["c"] = {"x": 1}
    assert dict(DBase("db.gz")) == dict(DBase("db.dat")) == RECORDS | {"c": {"x": "1"}}


def test_awkward_words_stay_text(janus):
    janus["db"] = DBase(saved('u {{text O\'CLOCK $ ( [exit] " 5" A(2)} {n 1}}'))
    assert janus.eval("join [lrange [lindex [db get u] 0] 1 end] |") == 'O\'CLOCK|$|(|[exit]|"|5"|A(2)'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "db.dat: the file is empty"),
        (TEXT + "c {{utt c} {te", "db.dat:3: unmatched open brace"),
        (TEXT + "\nb {{x 1}}", 'db.dat:4: key "b" is already on line 1'),
        ("utt1 spk1\n", "db.dat:1: expected a key and its"),
        ("two words {{a 1} {b 2}}\n", "db.dat:1: expected a key and its"),
        (TEXT.replace(" ", "\xa0"), "db.dat:1: expected a key and its"),
        ("{A 1} {B 2}", "db.dat:1: .* no UTT or SPK"),
        (TEXT.encode("latin-1"), "db.dat:2: .*--encoding"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(text, message):
    db = DBase(saved(name="good.dat"))
    with pytest.raises(JanusError, match=message):
        db.open(saved(text))
    assert dict(db) == RECORDS


def test_keys_with_one_hash_stay_apart():
    assert zlib.crc32(b"plumless") == zlib.crc32(b"buckeroo")
    assert dict(DBase(saved("plumless {{n 1}}\nbuckeroo {{n 2}}"))) == {"plumless": {"n": "1"}, "buckeroo": {"n": "2"}}
    assert "buckeroo" not in DBase(saved("plumless {{n 1}}"))


def test_changes_survive_a_killed_script(run):
    script = f"""[DBase db] open {saved()} db.idx -mode rw
        db add c {{{{n 1}}}}; db add a {{{{n 2}}}}; db delete b; exec kill -9 [pid]\n"""
    assert run(input=script).returncode == -9
    assert dict(DBase("db.dat", "db.idx")) == {"a": {"n": "2"}, "c": {"n": "1"}}


def test_close_folds_edits_in_and_keeps_comments():
    with DBase(saved("; mine\n" + TEXT), "db.idx", mode="rw") as db:
        db["b"] = {"n": 1}
        del db["a"]
    assert Path("db.dat").read_text() == "; mine\nb {{n 1}}\n"


def test_modes():
    with pytest.raises(FileNotFoundError):
        DBase("new.dat", mode="rw")
    with pytest.raises(JanusError, match="no file is open"):
        DBase().add("a", "{n 1}")
    with pytest.raises(JanusError, match="reading only"):
        DBase(saved()).delete("a")
    assert dict(DBase(saved(), mode="rwc")) == RECORDS
    db = DBase("new.dat", mode="rwc")
    db.read("db.dat")
    assert dict(DBase("new.dat")) == RECORDS


def test_a_database_that_has_an_index_file_still_opens():
    assert DBase(FIXTURES / "dbase.dat", FIXTURES / "dbase.idx")["two"] == {"text": "B C"}


def test_a_large_file_pickles_and_outlives_its_source(monkeypatch):
    monkeypatch.setattr(records, "MAX_BYTES_IN_MEMORY", 100)
    monkeypatch.setattr(records, "LINES_AT_ONCE", 7)
    db = DBase(saved("".join(f"u{n} {{{{n {n}}}}}\n" for n in range(100))))
    db.first()
    saved("")
    assert dict(pickle.loads(pickle.dumps(db))) == dict(db) == {f"u{n}": {"n": str(n)} for n in range(100)}


words = st.text('ab é{}"\\$[;#', min_size=1, max_size=4)


@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", ";c", "d e", "{", '"']), st.none() | st.dictionaries(words, words)))
)
def test_edits_match_a_dict(edits):
    db, expected = DBase(saved(), mode="rw"), dict(RECORDS)
    for key, record in edits:
        for mapping in (db, expected):
            mapping.pop(key, None) if record is None else mapping.update({key: record})
    order = list(db)
    assert dict(db) == expected and len(db) == len(expected)
    db.write("copy.dat")
    unclosed = DBase("db.dat", mode="rw")
    db.close()
    for other in (unclosed, DBase("db.dat", mode="rw"), DBase("copy.dat", mode="rw")):
        assert dict(other) == expected and sorted(other) == sorted(order) and len(other) == len(expected)


@given(st.lists(st.sampled_from(["{", "}", "} {", " ", "a", "UTT ", '"', "\\", "\t"])), st.sampled_from(["k {{", "{"]))
def test_any_line_gives_a_valid_tcl_list_or_a_message(janus, pieces, start):
    try:
        janus["db"] = db = DBase(saved(start + "".join(pieces) + "}" * start.count("{")))
    except JanusError as error:
        assert str(error).startswith("db.dat:1: ")
    else:
        names = janus.eval("join [lmap entry [db get [db first]] {lindex $entry 0}] |")
        assert set(names.split("|")) - {""} == set(db[db.first()]) - {""}


def test_an4(shared):
    db = DBase(shared / "an4/prepare/dbase.dat")
    assert len(db) == 948 and len({record["speaker"] for record in db.values()}) == 74
