"""Usage: check_skips.py JUNIT.xml...

Says which PBS the tests ran on, and fails if any was skipped for a reason that allowed_skips.txt lacks.
"""

import sys
from pathlib import Path
from xml.etree import ElementTree


def skips_in(report):
    for case in report.iter("testcase"):
        if (skipped := case.find("skipped")) is not None:
            # CTest leaves GoogleTest's reason in the output, and pytest that of a whole file in the text.
            parts = [skipped.get("message"), skipped.text, case.findtext("system-out")]
            yield case.get("name"), " ".join(" ".join(filter(None, parts)).split())


def main(files):
    lines = Path(__file__).with_name("allowed_skips.txt").read_text().splitlines()
    allowed = [line for line in lines if line and not line.startswith("#")]
    reports = [ElementTree.parse(file) for file in files]
    kinds = {
        found.get("value") for report in reports for found in report.iterfind(".//property[@name='pbs']")
    }
    print(f"The tests of PBS ran on {' and '.join(sorted(kinds))}." if kinds else "No test of PBS ran.")
    skips = [skip for report in reports for skip in skips_in(report)]
    refused = [(name, reason) for name, reason in skips if not any(words in reason for words in allowed)]
    print(
        f"Skipped tests: {len(skips)}. For a reason that is not in tests/allowed_skips.txt: {len(refused)}."
    )
    for name, reason in refused:
        print(f"  {name}: {reason}")
    return bool(refused)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
