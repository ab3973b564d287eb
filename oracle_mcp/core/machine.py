"""This machine's name and time zone."""

import socket
import warnings
from zoneinfo import ZoneInfoNotFoundError


def host_name() -> str:
    return socket.gethostname().lower()


def zone_name() -> str | None:
    """The IANA name of the machine's zone, or None if its settings give none."""
    from tzlocal import get_localzone_name, reload_localzone

    try:
        # It remembers its first answer, and a server outlasts a laptop's journey.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            reload_localzone()
        return get_localzone_name()
    except (ZoneInfoNotFoundError, LookupError, ValueError, OSError):
        return None
