import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from relbranch.errors import ManifestError
from relbranch.files import decode_text, encode_like, locked

ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("mark", ["", "\ufeff"], ids=["bare", "marked"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_an_edited_file_keeps_its_encoding_and_byte_order(tmp_path, encoding, mark):
    original = f"{mark}a: é😀\r\n".encode(encoding)
    text = decode_text(original, tmp_path)
    assert text == "a: é😀\r\n"
    assert encode_like(text + "b: ü\r\n", original) == original + "b: ü\r\n".encode(encoding)


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_a_stray_byte_is_reported_with_its_line(tmp_path, mark):
    with pytest.raises(ManifestError, match="not UTF-8") as caught:
        decode_text(mark + b"a\nb\n\xe9\n", tmp_path)
    assert caught.value.place.line == 3


def test_no_change_is_lost_under_the_lock_whichever_name_the_file_goes_by(tmp_path):
    path, link = tmp_path / "count", tmp_path / "link"
    path.write_text("0")
    link.symlink_to(path)

    def add_one(name):
        with locked(name), locked(name):
            count = int(name.read_text())
            time.sleep(sys.getswitchinterval())
            name.write_text(str(count + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, [path, link] * 2))
    assert path.read_text() == "4"
    assert sorted(tmp_path.iterdir()) == [path, link]
