"""The base of all that is read from a file and must be checked: settings and headers."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Validators are built on first use, so that a command pays only for those it needs.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
