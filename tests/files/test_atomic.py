import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pyjanus.files.atomic import atomic_write, write_lines


@pytest.mark.parametrize("name", ["f", "f.gz"])
@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file_and_nothing_else(name, error):
    Path(name).write_text("old")
    with pytest.raises(error), atomic_write(name) as stream:
        stream.write(b"new")
        raise error
    assert (Path(name).read_text(), os.listdir()) == ("old", [name])


def test_a_killed_save_leaves_the_old_file():
    Path("f").write_text("old")
    code = "import os\nfrom pyjanus.files.atomic import *\n"
    code += "with atomic_write('f') as stream: stream.write(bytes(10**6)); os.kill(os.getpid(), 9)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert Path("f").read_text() == "old"


def test_links_and_permissions_are_kept():
    Path("real").touch(0o600)
    Path("link").symlink_to("real")
    write_lines("link", ["new"])
    assert Path("link").is_symlink()
    assert (Path("real").read_text(), Path("real").stat().st_mode & 0o777) == ("new\n", 0o600)


def test_a_pipe_is_written_to():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_lines("pipe", ["text"])
    assert os.read(reader, 10) == b"text\n"
    os.close(reader)


@pytest.mark.parametrize("name", ["missing/f", "."])
def test_an_error_names_the_users_file(name):
    with pytest.raises(OSError) as caught:
        write_lines(name, [])
    assert caught.value.filename == name


def test_compressed_files_repeat_byte_for_byte():
    write_lines("a.gz", ["text"])
    write_lines("b.gz", ["text"])
    assert Path("a.gz").read_bytes() == Path("b.gz").read_bytes()
