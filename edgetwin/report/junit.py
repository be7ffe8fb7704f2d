"""The loop's checks as JUnit XML: a suite per scenario, and a case per expectation."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from edgetwin.folder import writing_file
from edgetwin.verify.closed_loop import LoopTest
from edgetwin.verify.loop_trace import Check

_NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(result: LoopTest, path: Path) -> None:
    root = Element("testsuites", name="edgetwin hil")
    for run in result.runs:
        checks = run.checks or (Check("scenario", "a firmware that suits it", run.skipped, None),)
        suite = _add(
            root,
            "testsuite",
            name=run.name,
            tests=len(checks),
            failures=sum(check.passed is False for check in checks),
            skipped=sum(check.passed is None for check in checks),
            time=f"{run.seconds:.3f}",
        )
        for check in checks:
            case = _add(suite, "testcase", classname=run.name, name=check.name)
            if not check.passed:
                message = f"expected {check.expected}; measured {check.measured}"
                _add(case, "skipped" if check.passed is None else "failure", message=message)
    indent(root)
    with writing_file(path) as staging:
        ElementTree(root).write(staging, encoding="utf-8", xml_declaration=True)


def _add(parent: Element, tag: str, /, **values: object) -> Element:
    return SubElement(parent, tag, {k: _NOT_XML.sub("?", str(v)) for k, v in values.items()})
