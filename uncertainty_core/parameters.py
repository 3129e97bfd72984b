"""Frozen pydantic models: values that are validated once and never changed."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uncertainty_core.errors import InputError, reason

Share = Annotated[float, Field(ge=0, le=1)]


class Record(BaseModel):
    """Hashed by value, so that it can key a cache, and stored as it is."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Parameters(Record, validate_by_name=True, serialize_by_alias=True):
    """Options that users choose."""

    @classmethod
    def of(cls, **values: Any) -> Self:
        """From a caller's values: a bad one is an ``InputError``."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] == "extra_forbidden":
                known = ", ".join(cls.model_fields)
                raise InputError(f"There is no option {first['loc'][0]}. Use {known}.") from error
            given = f", not {first['input']!r}" if first["loc"] else ""
            raise InputError(f"Bad option {reason(error)}{given}.") from error
