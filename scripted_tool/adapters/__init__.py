"""A `ScriptedTool`, handed to an agent framework. Each framework has a module; `Offer` serves any other."""

from importlib import import_module
from typing import TYPE_CHECKING

from scripted_tool.adapters.offer import Offer, Options, Reply

__all__ = ["Offer", "Options", "Reply"]
_FRAMEWORKS = ("anthropic", "langchain", "openai", "openai_agents", "pydantic_ai")

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in _FRAMEWORKS:
            return import_module(f"{__name__}.{name}")
        if name in ("as_tool", "as_async_tool"):
            raise ImportError(f"import {name} from {__name__}.FRAMEWORK, one of: {', '.join(_FRAMEWORKS)}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
