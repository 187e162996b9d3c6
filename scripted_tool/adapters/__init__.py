"""A `ScriptedTool`, handed to an agent framework. Each framework has a module; `Offer` serves any other."""

from scripted_tool.adapters.offer import Offer, Options, Reply

__all__ = ["Offer", "Options", "Reply"]
