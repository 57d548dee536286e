"""A study: the family, priors, columns, costs and policies of an analysis, as one TOML file states them."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from bayesmdp.core.atomic import PathLike
from bayesmdp.core.errors import InputError
from bayesmdp.core.local_files import as_text, read_bytes
from bayesmdp.modelling.registry import BUILT_IN, named_family
from bayesmdp.records.reading import read_records

if TYPE_CHECKING:
    from bayesmdp.modelling.family import Family
    from bayesmdp.records.records import Records

_MOST_BYTES = 1_000_000

type _Reading = Literal[
    "dayfirst", "decimal", "sheet", "only", "repeats", "outliers", "indices", "index_file", "cv_file"
]


class Study(BaseModel):
    """Each field is a table of the file, but for `family` and `seed`.

    Attributes:
        family: "lake", "run", "stock" or "tabular". By default the records decide.
        seed: For everything random.
        model: The family's options.
        priors: Such as `p_stay = "Beta(20, 2)"`.
        columns: Such as `catch = "chinook"`.
        reading: The options of `read_records`, such as `dayfirst`. Paths are relative to the study file.
        decision: The costs, discount and horizon.
        policies: Rules to add to the comparison, such as `eager = "Threshold(0.4)"`.
        sampler: Such as `draws = 2000`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    family: str | None = None
    seed: int | None = None
    model: dict[str, Any] = {}
    priors: dict[str, str] = {}
    columns: dict[str, str] = {}
    reading: dict[_Reading, bool | str | list[str] | dict[str, Any]] = {}
    decision: dict[str, Any] = {}
    policies: dict[str, str] = {}
    sampler: dict[str, Any] = {}

    def updated(self, **tables: Mapping[str, Any]) -> Study:
        """This study, with entries added to its tables or replaced."""
        return self.model_copy(update={name: getattr(self, name) | dict(new) for name, new in tables.items()})

    def built_family(self, name: str) -> Family:
        return named_family(name, self.model, self.priors)

    def read(self, source: Any, family: Family | None = None) -> Records:
        """The records, as `family` or else this study's own reads them."""
        family = self.built_family(self.family) if family is None and self.family else family
        reading: dict[str, Any] = {str(name): value for name, value in self.reading.items()}
        return (read_records if family is None else family.read)(source, self.columns, **reading)

    def family_for(self, records: Records) -> Family:
        """The family that the study names, or else the one that suits the records."""
        is_stock = records.is_yearly or bool(records.indices)
        return self.built_family(
            self.family or ("stock" if is_stock else "run" if len(records.sites) == 1 else "lake")
        )


def as_study(model: str | PathLike | Study | None) -> Study:
    """The study that a family's name or a file's path stands for."""
    if isinstance(model, Study):
        return model
    if model is None or str(model).lower() in BUILT_IN:
        return Study(family=None if model is None else str(model).lower())
    if not Path(model).suffix and not Path(model).exists():
        raise InputError(
            f"There is no model {str(model)!r}. Choose {', '.join(BUILT_IN)} or a .toml study file."
        )
    return read_study(model)


def read_study(path: PathLike) -> Study:
    """Read and check a study file. Unknown keys are refused."""
    if len(content := read_bytes(path)) > _MOST_BYTES:
        raise InputError(f"{path} is larger than a study file's limit of 1 MB.")
    try:
        # TOML has dates of its own, and a saved fit holds them as text.
        study = Study.model_validate_json(json.dumps(tomllib.loads(as_text(content, str(path))), default=str))
    except ValidationError as error:
        raise InputError(f"{path}: {_first_fault(error)}") from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    if study.family is not None:
        try:
            study.built_family(study.family).decision_type.from_settings(study.decision)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    files: dict[str, str] = {
        key: str(Path(path).parent / str(name))
        for key, name in study.reading.items()
        if key.endswith("_file")
    }
    return study.updated(reading=files)


def _first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"there is no key {key!r}. The keys and tables are {', '.join(Study.model_fields)}."
    return f"{key} is {fault['input']!r}. {fault['msg']}."
