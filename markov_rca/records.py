"""The base of everything that is stored or sent as JSON, and the JSON Schemas that docs/schemas publishes."""

import json

from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import GenerateJsonSchema


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, validate_by_name=True, serialize_by_alias=True, allow_inf_nan=False, defer_build=True
    )


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False  # they would only repeat the names


def schema_of(model: type[BaseModel]) -> str:
    schema = model.model_json_schema(mode="serialization", schema_generator=_Generator)
    return json.dumps({"$schema": _Generator.schema_dialect, **schema}, indent=2)
