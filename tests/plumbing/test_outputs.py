"""The rule for what faultbox may replace."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from faultbox.plumbing.errors import InputError
from faultbox.plumbing.outputs import HTML, JUNIT, Ledger, draft_beside, keep, new_folder
from faultbox.report.junit import JunitCase, write_junit

PAGE = "<!DOCTYPE html>\n<title>1 passed · faultbox</title>\n<p>one</p>\n".encode()


def test_a_report_replaces_its_earlier_self_and_stays_well_formed(tmp_path):
    for name in ("first", "second"):
        write_junit(tmp_path / "x.xml", "faultbox", [JunitCase(name)])
    assert [case.get("name") for case in ElementTree.parse(tmp_path / "x.xml").iter("testcase")] == ["second"]
    assert list(tmp_path.iterdir()) == [tmp_path / "x.xml"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda page: page.replace(b"one", b"one, which I looked into"),
        lambda page: page + b"<p>A note.</p>",
        lambda page: b"<!DOCTYPE html>\n<title>My own page</title>",
        lambda page: b"a log",
    ],
)
def test_an_edited_report_or_anothers_stays(tmp_path, edit):
    HTML.write(path := tmp_path / "r.html", PAGE)
    path.write_bytes(edited := edit(path.read_bytes()))
    with pytest.raises(InputError, match=r"r\.html: faultbox did not write this, or it was edited"):
        HTML.write(path, PAGE)
    assert path.read_bytes() == edited


def test_another_programs_xml_and_a_report_of_the_other_sort_stay(tmp_path):
    (tmp_path / "pytest.xml").write_text('<?xml version="1.0"?><testsuites><testsuite name="pytest"/></testsuites>')
    HTML.write(tmp_path / "r.html", PAGE)
    for name in ("pytest.xml", "r.html"):
        with pytest.raises(InputError, match="did not write this"):
            JUNIT.check(tmp_path / name)


@pytest.mark.parametrize("earlier", [b"", PAGE])
def test_an_empty_file_and_an_earlier_releases_report_are_replaced(tmp_path, earlier):
    (path := tmp_path / "r.html").write_bytes(earlier)
    HTML.write(path, PAGE.replace(b"one", b"two"))
    assert b"<p>two" in path.read_bytes()


def test_a_link_or_a_pipe_is_written_through(tmp_path):
    (tmp_path / "link.html").symlink_to("real.html")
    HTML.write(tmp_path / "link.html", PAGE)
    assert (tmp_path / "link.html").is_symlink()
    assert (tmp_path / "real.html").read_bytes().startswith(PAGE)
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        HTML.write(pipe, PAGE)
        assert reader.read().startswith(PAGE)
    assert stat.S_ISFIFO(pipe.stat().st_mode)


def test_what_is_kept_gets_a_number_unless_it_is_there_already(tmp_path):
    names = [keep(content, tmp_path / "a.b.tar.gz").name for content in (b"1", b"2", b"1", b"3", b"2")]
    assert names == ["a.b.tar.gz", "a.b.2.tar.gz", "a.b.tar.gz", "a.b.3.tar.gz", "a.b.2.tar.gz"]
    assert [path.read_bytes() for path in sorted(tmp_path.iterdir())] == [b"2", b"3", b"1"]


def test_a_typed_name_is_refused_and_no_draft_is_left(tmp_path):
    path = keep(b"1", tmp_path / "mine.tgz", is_typed=True)
    assert keep(b"1", path, is_typed=True) == path
    with draft_beside(path) as draft:
        draft.write_bytes(b"2")
        with pytest.raises(InputError, match="exists already"):
            keep(draft, path, is_typed=True)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("mine.tgz", b"1")]


def test_writers_side_by_side_lose_nothing(tmp_path):
    contents = [str(number).encode() for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        files = list(pool.map(lambda content: keep(content, tmp_path / "x.yaml"), contents))
        folders = set(pool.map(new_folder, [tmp_path / "host.example"] * 16))
    assert [file.read_bytes() for file in files] == contents
    assert {folder.name for folder in folders} == {"host.example", *(f"host.example.{n}" for n in range(2, 17))}


def test_a_ledger_knows_only_what_is_as_it_was_written(tmp_path):
    files = [tmp_path / name for name in ("same", os.fsdecode(b"\xff"), "edited", "added")]
    for file in files:
        file.write_bytes(b"ours")
    (ledger := Ledger(tmp_path / ".ledger")).record((file, b"ours") for file in files[:3])
    files[2].write_bytes(b"mine")
    assert ledger.untouched(files) == set(files[:2])
