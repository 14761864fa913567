"""A page holds the lines around each quote, however large the log."""

import gzip

import pytest

from faultbox import InputError
from faultbox.report.html import write_results
from faultbox.report.html.excerpts import AFTER, BEFORE, MAX_LINE_BYTES, read_excerpt


@pytest.mark.parametrize("name", ["job.log", "job.log.gz"])
def test_lines_keep_their_numbers_across_chunks_and_endless_lines(tmp_path, name):
    lines = [f"line {number}" + "x" * (number in (2, 59_990, 60_000)) * 700_000 for number in range(1, 100_001)]
    data = "\n".join(lines).encode()
    (tmp_path / name).write_bytes(gzip.compress(data, 1) if name.endswith(".gz") else data)

    excerpt = read_excerpt("id", tmp_path / name, {1, 60_000, 100_000})

    around = [*range(1, AFTER + 2), *range(60_000 - BEFORE, 60_001 + AFTER), *range(100_000 - BEFORE, 100_001)]
    assert list(excerpt.lines) == around
    for number, text in excerpt.lines.items():
        assert text.removesuffix(" …") == lines[number - 1][:MAX_LINE_BYTES]


def test_a_line_beyond_the_end_gives_no_excerpt(tmp_path):
    (tmp_path / "job.log").write_text("one\ntwo\n")
    assert read_excerpt("id", tmp_path / "job.log", {5}) is None


def test_a_huge_log_makes_a_small_page(diagnosed, tmp_path):
    noise = "step done, loss 0.25\n" * 1_000_000
    (tmp_path / "job.log").write_text(
        f"{noise}\x1b[1mjust before\x1b[0m\nOSError: [Errno 28] No space left on device\n{noise}"
    )
    page = diagnosed(tmp_path / "job.log").read_text()
    assert 'data-line="1000001">just before<' in page
    assert len(page) < 30_000


def test_a_page_that_cannot_be_written_is_bad_input(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        write_results(tmp_path / "file/page.html", [])
