"""`make test-sanitized` really gets the reports, even from a worker that runs as another user."""

import signal

import pytest

from support.build import IS_SANITIZED
from support.service import ALICE


@pytest.mark.skipif(not IS_SANITIZED, reason="it needs `make test-sanitized`")
def test_a_crash_of_a_worker_is_reported(service, ctl, sanitizer_reports):
    target = service.puppet(ALICE)
    watcher = service.watch("watched", "--forks", "-p", target.pid, user=ALICE)
    service.machine.kill(int(ctl.status(target.pid, "TracerPid")), signal.SIGSEGV)
    assert watcher.finish().status == 1
    assert "AddressSanitizer: SEGV" in sanitizer_reports()
