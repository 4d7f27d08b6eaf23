"""Collects the reports of the sanitized programs. tests/sanitized/reports.c has them written."""

import contextlib
import os
import re
import tempfile
from pathlib import Path

# LeakSanitizer's tracer writes this line if a test kills the program during its check for leaks.
KILLED_DURING_LEAK_CHECK = re.compile(r"^==\d+==Unable to get registers from thread \d+\.\n", re.M)


@contextlib.contextmanager
def collect_reports():
    """Gives a function that returns the text of the reports since it was last called."""

    def take_reports():
        paths = sorted(Path(folder).iterdir())
        text = "".join(path.read_text(errors="replace") for path in paths)
        for path in paths:
            path.unlink()
        return KILLED_DURING_LEAK_CHECK.sub("", text)

    with tempfile.TemporaryDirectory(prefix="debugd-reports-", dir="/var/tmp") as folder:
        os.chmod(folder, 0o777)  # workers run as other users
        os.environ["SANITIZER_REPORTS"] = f"{folder}/report"
        yield take_reports
