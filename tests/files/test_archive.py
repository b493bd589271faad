from pyjanus.files.archive import Archive
from pyjanus.files.stored import StoredFormat


def test_a_writer_whose_file_was_deleted_misleads_nobody(tmp_path):
    writer, reader, cleaner = (Archive(str(tmp_path), "x-", StoredFormat("Feature", 2)) for _ in range(3))
    first, second = b"a" * 16, b"b" * 16
    writer.put(first, {"value": 1}, {})
    reader.refresh()
    cleaner.clear()
    writer.put(second, {"value": 2}, {})
    assert writer.get(first) is None and reader.get(first) is None
    assert reader.refresh() and reader.get(second)[0] == {"value": 2}
