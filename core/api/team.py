"""The `[team]` settings of a shared workbench: the proxy that signs people in, and its folders."""

from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path

from core.api.access import is_loopback
from core.errors import FauxlensError
from core.workspace import Workspace


@dataclass(frozen=True)
class Team:
    user_header: str = ""
    """The header in which the proxy names the signed-in user."""
    proxies: tuple[IPv4Network | IPv6Network, ...] = (ip_network("127.0.0.1"),)
    """The addresses whose `user_header` is believed."""
    roots: tuple[Path, ...] = ()
    """The folders that pages may read."""
    buckets: tuple[str, ...] = ()
    """The `s3://` prefixes that pages may read."""

    def trusts(self, address: str) -> bool:
        peer = ip_address("127.0.0.1" if is_loopback(address) else address)
        return any((getattr(peer, "ipv4_mapped", None) or peer) in network for network in self.proxies)

    def confine(self, path: Path) -> Path:
        """`path` with its links followed, if that lies in a root."""
        resolved = path.resolve()
        if any(resolved.is_relative_to(root.resolve()) for root in self.roots):
            return resolved
        raise FauxlensError(
            f"{path} is outside the folders open to this workbench: {', '.join(map(str, self.roots))}. "
            "Its administrator can add one to `roots` under [team] in fauxlens.toml."
        )


def team_for(workspace: Workspace, address: str) -> Team | None:
    """The rules for a workbench that listens on `address`; None for one person's, on loopback."""
    team = workspace.settings("team", Team)
    if team == Team() and is_loopback(address):
        return None
    if not (
        team.user_header and (team.roots or team.buckets) and all(root.is_absolute() for root in team.roots)
    ):
        raise FauxlensError(
            "A shared workbench needs a proxy that signs people in. Set `user_header`, `proxies` and `roots` "
            f"(absolute folders) under [team] in {workspace.settings_path}, or listen on 127.0.0.1 with no "
            "[team] section."
        )
    return team
