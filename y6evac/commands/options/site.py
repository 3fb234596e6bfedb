"""Options that stand in for lines of the site file."""

import re
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from params.errors import BadInput

if TYPE_CHECKING:
    from firmware_bridge.ground_ops.session import Session
    from params.site import Site

UrlArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="[URL]", help="The autopilot: /dev/DEVICE[:BAUD], tcp:HOST:PORT... Default: the site file's."
    ),
]
LinkOption = Annotated[str | None, typer.Option("--autopilot", metavar="URL", help="Default: the site file's.")]
GroundOption = Annotated[
    list[str] | None, typer.Option("--ground", metavar="URL", help="May be repeated. Default: the site file's.")
]
PoseOption = Annotated[
    str | None, typer.Option("--pose", metavar="SOURCE", help="Another source than the site file's, such as served.")
]
LevelOption = Annotated[
    Literal["motors", "attitude", "velocity"] | None,
    typer.Option(
        "--output",
        case_sensitive=False,
        help="What the companion sends. Default: the site file's; without one, attitude, or motors in a simulation.",
    ),
]


def site_with(path: Path | None, *, pose: str | None = None, output: str | None = None, **links: object) -> "Site":
    """The site file, with each option that was given in place of its line."""
    from params.files import validate
    from params.site import Links, PoseSettings, load_site

    site = load_site(path)
    given = {name: value for name, value in links.items() if value}
    changes = {"links": validate(Links, dict(site.links) | given, "option"), "output": output or site.output}
    if pose and pose.lower() != site.pose.source:
        # Its address, axes and place belong to the file's own source.
        kept = site.pose.model_dump(include={"delay_s", "noise_m", "noise_deg"})
        changes["pose"] = validate(PoseSettings, kept | {"source": pose}, "--pose")
    return site.model_copy(update=changes)


def is_address(target: str) -> bool:
    from params.address import parse_address

    try:
        address = parse_address(target)
    except ValueError as error:
        if re.match(r"(udp|tcp|serial)\w*:", target, re.IGNORECASE):
            raise BadInput(str(error)) from error
        return False
    with suppress(OSError):
        if Path(target).exists():
            return Path(target).is_char_device()
    return address.place != target or target.startswith("/dev/")


def connect(site: "Site") -> AbstractContextManager["Session"]:
    from firmware_bridge.ground_ops.session import open_session
    from firmware_bridge.mavlink.links import Role, site_signer

    return open_session(site.links.autopilot, site_signer(site, Role.GROUND))
