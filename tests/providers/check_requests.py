"""Checks requests against the types of each provider's official SDK.

Each line of the input is a JSON object with the `model` as we name it, and the request's `body`.
"""

import collections.abc
import json
import sys
import types
import typing
from typing import Any

import pydantic
import typing_extensions
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

REQUIRED: Any = typing.Required
WRAPPERS = (REQUIRED, typing.NotRequired, typing.Annotated)
LISTS = (list, collections.abc.Iterable, collections.abc.Sequence)


def problems(value: Any, expected: Any, path: str) -> list[str]:
    """Where `value` is not of the type. Unlike pydantic, this refuses a key that a `TypedDict` lacks."""
    origin: Any = typing.get_origin(expected)
    arguments = typing.get_args(expected)
    if expected in (object, Any):
        return []
    if origin in WRAPPERS:
        return problems(value, arguments[0], path)
    if origin in (typing.Union, types.UnionType):
        return min((problems(value, variant, path) for variant in arguments), key=lambda found: distance(found, path))
    if typing_extensions.is_typeddict(expected) and isinstance(value, dict):
        return field_problems(value, expected, path)
    if (origin in LISTS or getattr(origin, "__name__", "") == "SequenceNotStr") and isinstance(value, list):
        return [found for item in value for found in problems(item, arguments[0], f"{path}[]")]
    if origin is typing.Literal:
        fits = value in arguments
    else:
        fits = type(value) is (origin or expected) or (expected is float and type(value) is int)
    return [] if fits else [f"{path}: {json.dumps(value)[:80]} is not {expected}"]


def distance(found: list[str], path: str) -> tuple[bool, bool, int]:
    """Puts first the variant of a union that was probably meant."""
    marks = (f"{path}: ", f"{path}.type: ", f"{path}.role: ")
    return bool(found), any(problem.startswith(marks) for problem in found), len(found)


def field_problems(value: dict[str, Any], expected: Any, path: str) -> list[str]:
    fields = typing_extensions.get_type_hints(expected, include_extras=True)
    required = {name for name, field in fields.items() if typing.get_origin(field) is REQUIRED}
    missing = [f"{path}.{name}: it is missing" for name in required - value.keys()]
    unknown = [f"{path}.{name}: there is no such field" for name in value.keys() - fields.keys()]
    known = (problems(value[name], fields[name], f"{path}.{name}") for name in value.keys() & fields.keys())
    return missing + unknown + [found for of_field in known for found in of_field]


class GeminiRequest(pydantic.BaseModel):
    """That SDK has a type for each field, and none for the body."""

    model_config = pydantic.ConfigDict(extra="forbid")

    contents: list[gemini.Content]
    systemInstruction: gemini.Content | None = None
    tools: list[gemini.Tool] = []
    toolConfig: gemini.ToolConfig | None = None
    generationConfig: gemini.GenerationConfig


def request_problems(body: dict[str, Any], model: str) -> list[str]:
    if "contents" in body:
        try:
            GeminiRequest.model_validate_json(json.dumps(body))
        except pydantic.ValidationError as error:
            return [f"{found['loc']}: {found['msg']}" for found in error.errors()]
        return []
    if model.startswith("anthropic/"):
        return problems(body, MessageCreateParamsStreaming, "")
    return problems(body, ResponseCreateParamsStreaming if "input" in body else CompletionCreateParamsStreaming, "")


def main() -> None:
    requests = [json.loads(line) for line in sys.stdin]
    failures = set()
    for request in requests:
        model, body = request["model"], request["body"]
        failures |= {f"{model} {problem}" for problem in request_problems(body, model)}
        if not request_problems(body | {"misspelt": 1}, model):
            failures.add(f"{model}: the check takes a field that does not exist")
    print("\n".join([*sorted(failures), f"{len(requests)} requests, {len(failures)} problems"]))
    sys.exit(1 if failures or not requests else 0)


if __name__ == "__main__":
    main()
