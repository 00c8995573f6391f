"""What settings are declared with."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    """A path in the file is relative to the file, so that a scheduled job finds it from any folder."""
    folder: Path = info.context or Path()
    return (folder / path.expanduser()).absolute()


Location = Annotated[Path, AfterValidator(_beside_config)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Score = Annotated[float, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]
Severity = Literal["BLOCKER", "MAJOR", "MINOR"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)
