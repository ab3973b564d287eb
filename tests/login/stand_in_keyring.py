"""A keyring in a scratch file. Like the Secret Service, it is out of reach without the session's bus."""

import json
import os
from pathlib import Path

from keyring.backend import KeyringBackend
from keyring.errors import KeyringLocked, NoKeyringError


class Keyring(KeyringBackend):
    priority = 0.1

    def _entries(self):
        if os.environ.get("DBUS_SESSION_BUS_ADDRESS") != "stand-in":
            raise NoKeyringError
        self._file = Path.home() / "keyring.json"
        if (Path.home() / "locked").exists():
            raise KeyringLocked("Failed to unlock the collection!")
        return json.loads(self._file.read_text()) if self._file.exists() else {}

    def get_password(self, service, username):
        return self._entries().get(username)

    def set_password(self, service, username, password):
        entries = self._entries() | {username: password}
        self._file.write_text(json.dumps({name: text for name, text in entries.items() if text}))

    def delete_password(self, service, username):
        self.set_password(service, username, None)
