"""Brigade policies as settings: named ones, and the small files that tuning writes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator

from params.errors import BadInput
from params.files import Settings, read_yaml, validate
from params.kinds import Kind, expecting
from planner.fire._brigades import Policy
from planner.fire.tactics._paper import Fuzzy, Handcrafted, Linear
from planner.fire.tactics._team import RULE_NAMES, TABLE_SHAPE, Team

Bounds = list[tuple[float, float]]
Width = Annotated[float, Field(ge=0.001)]
Value = Annotated[float, Field(ge=-1000, le=1000)]

# `Weights` in _team.pyx says what each one does.
TEAM_BOUNDS = {
    "area": (-1, 3),
    "heat": (-2, 1),
    "burning": (-4, 2),
    "inferno": (-4, 2),
    "exposure": (-1, 2),
    "age": (-2, 1),
    "need": (-2, 2),
    "need_growth": (0, 1.5),
    "teamwork": (0.5, 4),
    "travel": (0, 0.3),
    "loyalty": (0, 0.3),
    "freedom": (0, 0.05),
    "cluster_m": (0, 30),
    "top_up": (0, 1),
    "leave": (0.2, 1),
    "scout_heat": (-1, 3),
    "scout_area": (-1, 2),
    "scout_travel": (0, 5),
    "scout_apart": (0, 1),
}


def _rounded(vector: Sequence[float]) -> list[float]:
    """Short numbers for the file. Tuning judges the rounded policy, so the file scores just what tuning saw."""
    return [round(float(number), 3) for number in vector]


class PolicySettings(Settings):
    format: Literal[1] = 1

    def build(self) -> Policy:
        return Policy()


class HandcraftedSettings(PolicySettings):
    def build(self) -> Policy:
        return Handcrafted()


class LinearSettings(PolicySettings):
    method: Literal["linear"] = "linear"
    weights: Annotated[list[Value], Field(min_length=6, max_length=6)]

    def build(self) -> Policy:
        return Linear(self.weights)


class FuzzySettings(PolicySettings):
    """Widths and means list the first rule's inputs, then the second's."""

    BOUNDS: ClassVar[Bounds] = [
        bounds for inputs in (6, 2) for bounds in [(0.05, 1.0)] * 2 * inputs + [(0, 1)] * 2 * inputs + [(-1, 1)] * 2
    ]

    method: Literal["fuzzy"] = "fuzzy"
    building_widths: Annotated[list[Width], Field(min_length=12, max_length=12)]
    building_means: Annotated[list[Value], Field(min_length=12, max_length=12)]
    building_weights: tuple[Value, Value]
    action_widths: tuple[Width, Width, Width, Width]
    action_means: tuple[Value, Value, Value, Value]
    action_weights: tuple[Value, Value]

    @classmethod
    def of(cls, vector: Sequence[float]) -> Self:
        theta = _rounded(vector)
        parts = theta[:12], theta[12:24], theta[24:26], theta[26:30], theta[30:34], theta[34:]
        return cls.model_validate(dict(zip(list(cls.model_fields)[2:], parts, strict=True)))

    def build(self) -> Policy:
        building = *self.building_widths, *self.building_means, *self.building_weights
        return Fuzzy([*building, *self.action_widths, *self.action_means, *self.action_weights])


class TeamSettings(PolicySettings):
    BOUNDS: ClassVar[Bounds] = list(TEAM_BOUNDS.values())

    method: Literal["team"] = "team"
    weights: dict[str, float]
    rules: Annotated[list[str], Field(min_length=TABLE_SHAPE[0], max_length=TABLE_SHAPE[0])]  # one for each state

    @field_validator("weights")
    @classmethod
    def _within_bounds(cls, weights: dict[str, float]) -> dict[str, float]:
        if odd := weights.keys() ^ TEAM_BOUNDS.keys():
            raise ValueError(f"'{min(odd)}' is {'not a weight' if min(odd) in weights else 'missing'}")
        for name, (low, high) in TEAM_BOUNDS.items():
            if not low <= weights[name] <= high:
                raise ValueError(f"{name} must lie between {low} and {high}")
        return weights

    @field_validator("rules")
    @classmethod
    def _known(cls, rules: list[str]) -> list[str]:
        if odd := [rule for rule in rules if rule.lower() not in RULE_NAMES]:
            raise ValueError(f"'{odd[0]}' is not one of {', '.join(RULE_NAMES)}")
        return [rule.lower() for rule in rules]

    @classmethod
    def of(cls, vector: Sequence[float]) -> Self:
        weights = dict(zip(TEAM_BOUNDS, _rounded(vector), strict=True))
        return cls(weights=weights, rules=[RULE_NAMES[0]] * TABLE_SHAPE[0])

    def build(self) -> Policy:
        return Team(self.weights, [[name == rule for name in RULE_NAMES] for rule in self.rules])


NAMED = {"idle": PolicySettings, "handcrafted": HandcraftedSettings}
METHODS: dict[str, type[PolicySettings]] = {"fuzzy": FuzzySettings, "linear": LinearSettings, "team": TeamSettings}


def load_policy(name: str) -> PolicySettings:
    """`idle`, `handcrafted`, one of the bundled tuned policies by its method, or a file."""
    if name.lower() in NAMED:
        return NAMED[name.lower()]()
    path = Path(__file__).parents[1] / "data" / f"{name.lower()}.yaml" if name.lower() in METHODS else Path(name)
    if not path.exists():
        raise BadInput(f"the policy '{name}' is neither a file nor one of {', '.join([*NAMED, *METHODS])}")
    with expecting(path, Kind.POLICY):
        content = read_yaml(path)
        content["method"] = method = str(content.get("method")).lower()
        if method not in METHODS:
            raise BadInput(f"{path}: not a brigade policy: its method must be one of {', '.join(METHODS)}")
        return validate(METHODS[method], content, path)
