"""An audit hook, in a process and all its children, records and refuses the network."""

import os

HOOK = """
import os, socket, sys
EVENTS = ("connect", "sendto", "sendmsg", "getaddrinfo", "gethostbyname", "gethostbyaddr")
def note(text):
    with open(os.environ["NETWORK_LOG"], "a") as log:
        print(text, file=log)
def refuse(event, arguments):
    if event.removeprefix("socket.") in EVENTS:
        if getattr(arguments[0], "family", None) != socket.AF_UNIX:
            note(f"{event} {arguments}")
            raise OSError("no network in this test")
sys.addaudithook(refuse)
note("watching")
"""


def watch_network(folder):
    """The variables that turn it on. It writes a line to `folder`/log for each process and try."""
    (folder / "sitecustomize.py").write_text(HOOK)
    return {
        "PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")]),
        "NETWORK_LOG": str(folder / "log"),
    }
