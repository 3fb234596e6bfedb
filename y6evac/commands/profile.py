"""`profile`: a file to start from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from params.errors import BadInput
from y6evac.commands.common import JsonOption, SiteOption, finish
from y6evac.commands.options.site import connect, is_address, site_with

BUNDLED = Path(__file__).parent.parent / "data" / "profile.yaml"
DRAFT = """\
# Drafted from a vehicle's parameters. docs/settings.md lists the other settings, such as gains and limits.
# The inertia is left out, so it is estimated from mass and arm until `y6evac fit` finds it from a first flight.
format: 1
name: drafted
{frame}
mass_kg: {mass_kg}  # weigh it, with its battery
arm_m: {arm_m}  # measure it, from the centre to a motor
radius_m: {radius_m:.2f}  # measure it, from the centre to the farthest propeller tip or guard
height_m: {height_m}  # measure it
rotor:
  max_thrust_n: {max_thrust_n:.3g}  # from MOT_THST_HOVER, and in proportion to the mass
{calibration}battery:
  endurance_s: {endurance_s:g}  # time it, in a hover
  low_volts: {low_volts:.4g}  # the vehicle lands below this
"""


def profile(
    path: Annotated[Path | None, typer.Argument(metavar="FILE", help="A new file. Default: print it.")] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="FILE|URL", help="Draft it from a parameter file or an autopilot.")
    ] = None,
    mass: Annotated[float | None, typer.Option(min=0.1, max=25, metavar="KG", help="With --from: its mass.")] = None,
    arm: Annotated[float | None, typer.Option(min=0.03, max=1.2, metavar="M", help="With --from: its arm.")] = None,
    site: SiteOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save the default vehicle profile, or draft one from a vehicle, to edit for your own Y6."""
    from params.files import write_text

    if path and path.exists():
        raise BadInput(f"{path} exists: give a new name, so that it is kept")
    if (mass or arm) and not source:
        raise BadInput("--mass and --arm go with --from")
    text = _draft(_parameters(source, site), mass, arm) if source else BUNDLED.read_text()
    if not path:
        finish({"text": text}, text.rstrip(), as_json=as_json)
        return
    write_text(path, text)
    finish({"profile": str(path)}, f"Saved as {path}. Edit it, and give it as --profile.", as_json=as_json)


def _parameters(source: str, site: Path | None) -> dict[str, float]:
    from params.ardupilot.files import read_parameters
    from params.profile import CALIBRATION

    if not is_address(source):
        return read_parameters(Path(source))
    with connect(site_with(site, autopilot=source)) as session:
        return session.parameters(("FRAME_CLASS", "FRAME_TYPE", *CALIBRATION, "MOT_THST_HOVER", "BATT_LOW_VOLT"))


def _draft(values: Mapping[str, float], mass_kg: float | None, arm_m: float | None) -> str:
    from params.ardupilot.vehicle import Y6, as_calibrated, rotor_value
    from params.profile import CALIBRATION, Profile

    paper = as_calibrated(Profile(), values)
    mass_kg, arm_m = mass_kg or paper.mass_kg, arm_m or paper.arm_m
    hover_share = min(max(values.get("MOT_THST_HOVER", paper.hover_share), 0.1), 0.75)
    own = {name: rotor_value(name, values[name]) for name in CALIBRATION if name in values}
    is_y6 = values.get("FRAME_CLASS") == Y6
    return DRAFT.format(
        frame=f"frame: {paper.frame}  # FRAME_TYPE"
        if is_y6
        else "# frame: Y6B  # not set up as a Y6: Y6A, Y6B or Y6F?",
        mass_kg=mass_kg,
        arm_m=arm_m,
        radius_m=arm_m * paper.radius_m / paper.arm_m,
        height_m=paper.height_m,
        max_thrust_n=paper.rotor.max_thrust_n * mass_kg / paper.mass_kg * paper.hover_share / hover_share,
        calibration="".join(f"  {CALIBRATION[name]}: {own[name]}  # {name}\n" for name in own if own[name] is not None),
        endurance_s=paper.battery.endurance_s,
        low_volts=values["BATT_LOW_VOLT"] if values.get("BATT_LOW_VOLT", 0) > 0 else paper.battery.low_volts,
    )
