"""Who may use the server, and for what."""

import ipaddress
import os
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import quote


@dataclass
class Access:
    """The launcher's choices. ``streamlit run`` has no flags for them, so they are variables too.

    Attributes:
        classroom: Switches off reviews, DICOM exports, data-set downloads and whole-set runs.
    """

    token: str = os.environ.get("DOUBTMAP_TOKEN", "")
    classroom: bool = os.environ.get("DOUBTMAP_CLASSROOM", "").lower() in ("1", "true", "yes")

    def listen_on(self, host: str | None) -> None:
        """Make up a token, if others could reach ``host`` and there is none."""
        if not self.token and (self.classroom or not is_loopback(host)):
            self.token = secrets.token_urlsafe(24)

    def link(self, host: str | None, port: int, scheme: str = "http", path: str = "") -> str:
        """The address to open, with the token. For all interfaces, this computer's name."""
        name = host if host and host not in ("0.0.0.0", "::") else socket.gethostname()
        address = f"{scheme}://{f'[{name}]' if ':' in name else name}:{port}"
        address += f"/{path.strip('/')}" if path else ""
        return f"{address}/?token={quote(self.token, safe='')}" if self.token else address


def is_loopback(host: str | None) -> bool:
    try:
        return ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


ACCESS = Access()
