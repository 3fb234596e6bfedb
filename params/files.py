"""Reading and writing users' files: bounded, validated, and written whole or not at all."""

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from params.errors import BadInput
from params.kinds import Kind, expecting, kind_of
from params.outputs import check_output, check_place, note_input, writing

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 20
MAX_YAML_NODES = 200_000

Vector = tuple[float, float, float]


class Settings(BaseModel):
    """The base of everything read from YAML: immutable, finite, and with no unknown keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _without_empty_sections(cls, content: object) -> object:
        """A section or list whose lines are all commented out is not given. A single value left blank is an error."""
        if not isinstance(content, dict) or all(value is not None for value in content.values()):
            return content
        sections = {name for name, field in cls.model_fields.items() if field.default_factory or field.default == ()}
        return {name: value for name, value in content.items() if value is not None or name not in sections}


class Numeral(str):
    """An unquoted number that Python would spell otherwise, such as 045 or 1.10. Its setting says which it is."""

    __slots__ = ()


Model = TypeVar("Model", bound=BaseModel)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            note_input(status := os.fstat(file.fileno()))
            size = status.st_size  # 0 for a pipe
            # Asking for the whole limit would reserve that much memory, which a companion computer may not have.
            data = b"" if size > limit else file.read((size or limit) + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    if max(size, len(data)) > limit:
        raise BadInput(f"{path}: larger than the limit of {limit:,} bytes")
    return data


def read_text(path: Path, limit: int) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"{path}: not UTF-8 text (byte {error.start}): save it as UTF-8") from error


class _Loader(yaml.SafeLoader):
    """Reads keys in any letter case, and refuses what PyYAML would take silently or endlessly."""

    depth = 0
    nodes = 0

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.buffer: str = self.buffer.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        self.depth += 1
        self.nodes += 1
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases (*name) are not supported", problem_mark=self.get_mark())
        if self.depth > MAX_YAML_DEPTH or self.nodes > MAX_YAML_NODES:
            limits = f"over the limit of {MAX_YAML_DEPTH} levels or {MAX_YAML_NODES:,} values"
            raise yaml.MarkedYAMLError(problem=limits, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_number(self, node: yaml.ScalarNode) -> int | float | Numeral:
        """A number only if it can be turned back into what was typed, in case it is a name."""
        text = node.value.replace("\N{MINUS SIGN}", "-")
        for kind in (int, float):
            with suppress(ValueError):
                if repr(number := kind(text)) == text:
                    return number
        return Numeral(text)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                key.value = key.value.lower()
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML 1.1 would make 37 of 045, 65 of 1:05, False of a room named "no" and 1 of `mass_kg: yes`. Here all is text,
# which pydantic converts, except nothing at all and plain decimal numbers.
_Loader.yaml_implicit_resolvers = {}
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile(r"(~|null|Null|NULL|)$"), None)
_Loader.add_implicit_resolver("!number", re.compile(r"[-+\u2212]?\.?[0-9][0-9.]*([eE][-+]?[0-9]+)?$"), None)
_Loader.add_constructor("!number", _Loader.construct_number)


def read_yaml(path: Path) -> dict[str, Any]:
    """The file's mapping, with its keys in lower case."""
    try:
        content = yaml.load(read_bytes(path, MAX_YAML_BYTES), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        problem = "indent with spaces, not tabs" if "character '\\t'" in str(error.problem) else error.problem
        raise BadInput(f"{path}:{line} {problem}") from error
    except yaml.reader.ReaderError as error:
        raise BadInput(f"{path}: not plain text at position {error.position}: save it as UTF-8") from error
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:  # the last three from tags such as !!bool
        raise BadInput(f"{path}: not YAML ({str(error).splitlines()[0]})") from error
    if not isinstance(content, dict):
        raise BadInput(f"{path}: expected lines of the form 'name: value'")
    if isinstance(version := content.get("format"), str) and re.fullmatch("[0-9]{1,9}", version):
        content["format"] = int(version)  # it may be in quotes, as every other number may
    return content


def _setting_names(kind: Any, place: Sequence[int | str]) -> list[str]:
    """The keys that are allowed at `place` within a model, or within a list or an option of one."""
    if not hasattr(kind, "model_fields"):
        return [name for part in get_args(kind) for name in _setting_names(part, place)]
    keys = [key for key in place if key in kind.model_fields]
    if not keys:
        return list(kind.model_fields)
    return _setting_names(kind.model_fields[keys[0]].annotation, place[place.index(keys[0]) + 1 :])


def validate(model: type[Model], content: object, source: object) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        problem = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            nearest = difflib.get_close_matches(str(first["loc"][-1]), _setting_names(model, first["loc"][:-1]), 1)
            problem = "no such setting" + "".join(f"; did you mean {name}?" for name in nearest)
        elif first["input"] is None:
            problem = "has no value"
        elif first["type"] in ("float_parsing", "int_parsing"):
            problem = f"{first['input'][:40]!r} is not a plain number: write decimals with a point, and no unit"
        elif field == "format":
            problem = f"this y6evac does not read format {first['input']!r}"
        raise BadInput(f"{source}: {field}: {problem}" if field else f"{source}: {problem}") from error


def load_settings(model: type[Model], path: Path, kind: Kind | None = None) -> Model:
    with expecting(path, kind) if kind else nullcontext():
        return validate(model, read_yaml(path), path)


def to_yaml(settings: BaseModel) -> str:
    return yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, default_flow_style=None)


@contextmanager
def write_whole(path: Path, *, update: bool = False) -> Iterator[BinaryIO]:
    """Opens a file that replaces `path` only once all of it is on the disk, and only if `check_output` allows.

    `update` is for y6evac's own state, which the caller has read, understood and now writes back.
    """
    with writing(path):
        check_place(path)
        target = Path(os.path.realpath(path))  # a link stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.parent / f".{target.name}.{os.getpid()}.partial"
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if not update:
                check_output(path, kind_of(partial))
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, *, update: bool = False) -> None:
    with write_whole(path, update=update) as file:
        file.write(text.encode())
