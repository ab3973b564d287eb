"""What a host's name says, with no look-up."""

from ipaddress import ip_address


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
