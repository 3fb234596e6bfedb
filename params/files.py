"""Reading and writing users' files: bounded, validated, and written whole or not at all."""

import difflib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from params.errors import BadInput

MAX_YAML_BYTES = 1_000_000
MAX_YAML_DEPTH = 20
MAX_YAML_NODES = 200_000

Vector = tuple[float, float, float]


class Settings(BaseModel):
    """The base of everything read from YAML: immutable, finite, and with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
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
        raise BadInput(f"{path}: not UTF-8 text (byte {error.start})") from error


class _Loader(yaml.SafeLoader):
    """Reads keys in any letter case, and refuses what PyYAML would take silently or endlessly."""

    depth = 0
    nodes = 0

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

    def construct_truth(self, node: yaml.ScalarNode) -> str:
        return str(node.value)  # left to pydantic, or `mass_kg: yes` would be 1 and a room named "no" a boolean

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                key.value = key.value.lower()
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:bool", _Loader.construct_truth)


def parse_yaml(text: str, source: object) -> dict[str, Any]:
    """The mapping in `text`, with its keys in lower case. `source` names it in messages."""
    try:
        content = yaml.load(text.replace("\N{NO-BREAK SPACE}", " "), _Loader)  # as pasted from a web page
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        problem = "indent with spaces, not tabs" if "character '\\t'" in str(error.problem) else error.problem
        raise BadInput(f"{source}:{line} {problem}") from error
    except (yaml.YAMLError, ValueError) as error:
        raise BadInput(f"{source}: not YAML ({str(error).splitlines()[0]})") from error
    if not isinstance(content, dict):
        raise BadInput(f"{source}: expected lines of the form 'name: value'")
    return content


def read_yaml(path: Path) -> dict[str, Any]:
    return parse_yaml(read_text(path, MAX_YAML_BYTES), path)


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
        elif field == "format" and first["input"] == "1":
            problem = "write the 1 without quotes"
        elif field == "format":
            problem = f"this y6evac does not read format {first['input']!r}"
        raise BadInput(f"{source}: {field}: {problem}" if field else f"{source}: {problem}") from error


def load_settings(model: type[Model], path: Path) -> Model:
    return validate(model, read_yaml(path), path)


def to_yaml(settings: BaseModel) -> str:
    return yaml.safe_dump(settings.model_dump(mode="json"), sort_keys=False, default_flow_style=None)


@contextmanager
def write_whole(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that replaces `path` only once all of it is on the disk."""
    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        if path.is_dir():
            raise BadInput(f"cannot write {path}: it is a folder")
        if path.parent.is_file():
            raise BadInput(f"cannot write {path}: {path.parent} is a file, not a folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from error


def write_text(path: Path, text: str) -> None:
    with write_whole(path) as file:
        file.write(text.encode())
