"""relay.py SOCKET COMMAND...: stands on the host for a command that runs in an emulated machine.

It hands its standard streams to link.py, passes signals on, and ends as the command did.
"""

import marshal
import os
import resource
import signal
import socket
import sys

FORWARDED = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "CONT", "WINCH")


def main() -> int:
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.connect(sys.argv[1])
    request = (os.getcwdb(), sys.argv[2:], dict(os.environb), os.getsid(0) == os.getpid())
    socket.send_fds(link, [marshal.dumps(request)], [0, 1, 2])
    for name in FORWARDED:
        signal.signal(signal.Signals["SIG" + name], lambda number, _: link.send(bytes([number])))
    reply = link.recv(16)
    if not reply:
        print("the emulated machine has stopped", file=sys.stderr)
        return 125
    code = os.waitstatus_to_exitcode(int(reply))
    if code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    return code


sys.exit(main())
