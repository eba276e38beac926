"""What a tool is."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self, get_type_hints

from pydantic import ConfigDict, create_model
from pydantic.json_schema import GenerateJsonSchema

from ..common import Json

SUPPLIED = ("datasette", "actor", "context")  # the runtime passes these, never the model


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Its annotations may name types that are imported only for type checkers."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


@dataclass
class AgentTool:
    name: str
    description: str
    input_schema: Json
    fn: Callable[..., Any]
    required_permission: str | None = None
    _: KW_ONLY
    safe_to_repeat: bool = False  # whether a call that a crash interrupted may simply be run again
    writes: bool = False  # such calls run one at a time and in order, and Stop waits to hear how one ended

    @classmethod
    def from_function(
        cls, function: Callable[..., Any], *, required_permission: str | None = None, safe_to_repeat: bool = False
    ) -> Self:
        """A tool from an async function's name, docstring and type hints; its arguments arrive as those types."""
        if not inspect.iscoroutinefunction(function) or not function.__doc__:
            raise ValueError(f"{function.__name__} must be an async function with a docstring that describes it")
        parameters = parameters_of(function)
        hints = get_type_hints(function, include_extras=True, format=Format.FORWARDREF)
        # Numbered fields with aliases leave every name free for arguments, also those that pydantic uses.
        names = {f"field{index}": name for index, name in enumerate(parameters) if name not in SUPPLIED}
        fields: Json = {
            field: (hints.get(name, Any), ... if (default := parameters[name].default) is inspect._empty else default)
            for field, name in names.items()
        }
        config = ConfigDict(alias_generator=names.__getitem__, extra="forbid")
        model = create_model(function.__name__, __config__=config, **fields)

        async def call(datasette: Any, actor: Any, context: Any, **arguments: Any) -> Any:
            supplied = zip(SUPPLIED, (datasette, actor, context), strict=True)
            typed = {names[field]: value for field, value in model.model_validate(arguments)}
            return await function(**{name: value for name, value in supplied if name in parameters}, **typed)

        schema = model.model_json_schema(schema_generator=_WithoutTitles)
        del schema["title"]
        description = inspect.cleandoc(function.__doc__)
        return cls(function.__name__, description, schema, call, required_permission, safe_to_repeat=safe_to_repeat)


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False
