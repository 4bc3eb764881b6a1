"""What every group of settings is made of."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True
    )


def number(default: float, low: float, high: float, description: str) -> Any:
    return Field(default, ge=low, le=high, description=description)
