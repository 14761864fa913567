"""JUnit XML, which every CI system shows."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from faultbox.plumbing.outputs import JUNIT
from faultbox.privacy.masking import for_reader

_TAGS = {"fail": "failure", "error": "error", "skip": "skipped"}


class JunitCase(NamedTuple):
    name: str
    seconds: float = 0
    outcome: Literal["pass", "fail", "error", "skip"] = "pass"
    message: str = ""
    details: str = ""


def write_junit(path: Path, suite_name: str, cases: Sequence[JunitCase]) -> None:
    counts = Counter(case.outcome for case in cases)
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=suite_name,
        tests=str(len(cases)),
        failures=str(counts["fail"]),
        errors=str(counts["error"]),
        skipped=str(counts["skip"]),
        time=f"{sum(case.seconds for case in cases):.3f}",
    )
    for case in cases:
        element = ElementTree.SubElement(
            suite, "testcase", classname=suite_name, name=for_reader(case.name), time=f"{case.seconds:.3f}"
        )
        if case.outcome in _TAGS:
            outcome = ElementTree.SubElement(element, _TAGS[case.outcome], message=for_reader(case.message))
            outcome.text = for_reader(case.details)
        elif case.details:
            ElementTree.SubElement(element, "system-out").text = for_reader(case.details)
    JUNIT.write(path, ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))
