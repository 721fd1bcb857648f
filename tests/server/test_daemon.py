"""The server's loop, run in this process so that its timing can be changed."""

import signal
import socket
import threading
from types import SimpleNamespace

from blade_hooks import hook
from blade_hooks.engine import session
from blade_hooks.server import client, daemon


def test_signs_of_life_go_on_while_old_records_are_removed(monkeypatch, tmp_path):
    (name := tmp_path / "socket").touch()
    server = daemon._Server(SimpleNamespace(name=str(name)), hook.new_effects, hook.respond)
    (ours, theirs), heard = socket.socketpair(), []

    def slow_prune():
        server.callers[theirs] = threading.Lock()
        ours.settimeout(5)
        try:
            heard.append(client.receive(ours))
        finally:
            server.retired = True
            server.callers.clear()

    monkeypatch.setattr(client, "HEARTBEAT", 0.001)
    monkeypatch.setattr(session, "prune", slow_prune)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(server, "accept", lambda: None)
    monkeypatch.setattr(server, "is_wanted", lambda: True)
    with ours, theirs:
        server.run()
    assert heard == [("working",)]
