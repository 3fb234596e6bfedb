"""Commands that learn from a flight log: replay and fit."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from params.errors import BadInput
from y6evac.commands.common import JsonOption, finish, progress, tell_losses

if TYPE_CHECKING:
    from params.profile import Profile

LogArgument = Annotated[Path, typer.Argument(metavar="LOG", help="A .tlog from onboard, fly or sim.")]
OtherProfileOption = Annotated[Path | None, typer.Option("--profile", help="Default: the one in the log.")]


def replay(log: LogArgument, profile: OtherProfileOption = None, as_json: JsonOption = False) -> None:
    """Run a log through the onboard core again, and report any output that differs."""
    from firmware_bridge.logs import replay as replaying
    from firmware_bridge.logs.code import code_digest
    from firmware_bridge.logs.flight_log import read_log
    from params.profile import load_profile

    stored = read_log(log)
    if stored.lost_settings:
        raise BadInput(
            f"{log}: the header is damaged, and a replay needs the settings that it held; report still works"
        )
    lost = tell_losses(stored.losses)
    with progress("Replaying") as report:
        found = replaying.replay(stored, load_profile(profile) if profile else None, report)
    lines = [f"{found.differing:,} of {found.outputs:,} outputs differ, in {found.seconds:.1f} s of flight."]
    if other_code := stored.code != code_digest():
        lines.append("This log was flown by other code than this, which alone can make outputs differ.")
    if found.differing and stored.damage and found.first_differences[0].time_s >= stored.damage[0].time_s:
        lines.append("None differs before the damage. After it, the replay lacks what the flight was given.")
    for each in found.first_differences[:3]:
        lines += [f"At {each.time_s:.3f} s", f"  logged    {each.logged}", f"  replayed  {each.replayed}"]
    result = found._asdict() | {"first_differences": [each._asdict() for each in found.first_differences]}
    finish(
        {"ok": not found.differing, **result, "lost": lost, "other_code": other_code},
        "\n".join(lines),
        as_json=as_json,
        ok=not found.differing,
    )


def fit(
    log: LogArgument,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="PROFILE", help="Save the fitted profile.")
    ] = None,
    profile: OtherProfileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a profile's thrust, motor lag and inertia to the log of a first flight."""
    import yaml

    from firmware_bridge.logs.fit import fit_profile
    from firmware_bridge.logs.flight_log import read_log
    from params.files import write_text
    from params.profile import load_profile

    if output and output.exists():
        raise BadInput(f"{output} exists: give a new name, so that the old profile is kept")
    stored = read_log(log)
    if stored.lost_settings and not profile:
        raise BadInput(f"{log}: the header is damaged: give the profile that was flown, with --profile")
    lost = tell_losses(stored.losses)
    before = load_profile(profile) if profile else stored.profile
    after, kept, seconds, doubts, at_edge, read_back_hz = fit_profile(stored, before)
    if output:
        stated = {"format": after.format} | after.model_dump(mode="json", exclude_defaults=True)
        write_text(output, yaml.safe_dump(stated, sort_keys=False, default_flow_style=None))

    def figures(of: "Profile") -> dict[str, float]:
        inertia = dict(
            zip(("roll_inertia_kgm2", "pitch_inertia_kgm2", "yaw_inertia_kgm2"), of.inertia_kgm2, strict=True)
        )
        return {
            "hover_share": of.hover_share,
            "max_thrust_n": of.rotor.max_thrust_n,
            "lag_s": of.rotor.lag_s,
            **inertia,
        }

    lines = [f"From {seconds:.0f} s in the air, with outputs read at {read_back_hz:.0f} Hz. Each ± is a 95 % interval."]
    for name, value in figures(after).items():
        change = "kept: the flight does not show it" if name in kept else f"-> {value:.3g} ± {doubts[name]:.2g}"
        change += ", at the edge of the search: the true value may lie beyond" * (name in at_edge)
        lines.append(f"  {name:<20} {figures(before)[name]:<8.3g} {change}")
    if "lag_s" in kept or "roll_inertia_kgm2" in kept:
        lines.append("A flight with --sway in place of --square shows more.")
    if after.thrust_warning:
        lines.append(f"This vehicle has {after.thrust_warning}.")
    lines.append(f"Saved {output}. Run setup with it." if output else "Save it with -o PROFILE.")
    result = {**figures(after), "kept": kept, "seconds": seconds, "doubts": doubts, "at_edge": at_edge}
    finish(result | {"read_back_hz": read_back_hz, "lost": lost}, "\n".join(lines), as_json=as_json)
