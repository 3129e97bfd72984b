"""Options that users choose, checked once and never changed."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from uncertainty_core.errors import InputError, reason


class Parameters(BaseModel):
    """Hashed by value, so that they can key a cache, and written as they are into manifests."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", validate_by_name=True, serialize_by_alias=True
    )

    @classmethod
    def of(cls, **values: Any) -> Self:
        """From a caller's values: a bad one is an ``InputError``."""
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            given = f", not {first['input']!r}" if first["loc"] else ""
            raise InputError(f"Bad option {reason(error)}{given}.") from error
