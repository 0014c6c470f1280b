"""pydantic types for the forms that a value may take. Every scalar arrives as text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    ValidationInfo,
    create_model,
)

from pqtls.analysis.errors import PqtlsError
from pqtls.analysis.model.algorithms import Catalogue
from pqtls.testbed.scenario.values.units import split_numbers

Form = Any  # A type that is made at run time.


@dataclass(frozen=True)
class WithCatalogue:
    """A reader whose first argument is the run's catalogue, which is the validation's context."""

    read: Callable[[Catalogue, Any], Any]


Reader = Callable[[Any], Any] | WithCatalogue


def _reporting(read: Reader, *, scalar: bool = False) -> Callable[[Any, ValidationInfo], Any]:
    """pydantic records the place of a ValueError only."""

    def validate(value: Any, info: ValidationInfo) -> Any:
        if scalar and not isinstance(value, str):
            raise ValueError("One value belongs here, not a list or a mapping.")
        try:
            if isinstance(read, WithCatalogue):
                assert info.context
                return read.read(info.context, value)
            return read(value)
        except PqtlsError as error:
            raise ValueError(str(error)) from None

    return validate


def scalar(read: Reader, in_schema: Form = str | float | None) -> Form:
    check = PlainValidator(_reporting(read, scalar=True), json_schema_input_type=in_schema)
    return Annotated[Any, check]


def one_or_more(item: Form, *, commas: bool = False, or_none: bool = False) -> Form:
    def listed(value: Any) -> Any:
        if commas and isinstance(value, str):
            return split_numbers(value)
        if value == [] and not or_none:
            raise PqtlsError("The list is empty. Put something in it, or remove the key.")
        return value if isinstance(value, list) else [value]

    check = BeforeValidator(_reporting(listed), json_schema_input_type=item | list[item])
    # Looking for the nearest name is slow, and only the first error is shown.
    return Annotated[list[item], Field(fail_fast=True), check]


def then(form: Form, convert: Reader) -> Form:
    return Annotated[form, AfterValidator(_reporting(convert))]


def section(name: str, keys: Mapping[str, tuple[Form, str]]) -> Form:
    """A mapping of optional keys, each with its form and its description. It gives a dict."""
    fields: Any = {key: (form, Field(None, description=text)) for key, (form, text) in keys.items()}
    model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
    return then(model, lambda got: {k: v for k, v in got if k in got.model_fields_set})


def either(mapping: Form, other: Form) -> Form:
    """Chosen by shape. A plain union would report the errors of both forms."""
    return Annotated[
        Annotated[mapping, Tag("mapping")] | Annotated[other, Tag("other")],
        Discriminator(lambda value: "mapping" if isinstance(value, dict) else "other"),
    ]
