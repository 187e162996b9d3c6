"""An HTTP API's operations as tools, from its OpenAPI 3 or Swagger 2.0 description: `load(path_or_url_or_dict)`."""

from scripted_tool.support.extras import requires_extra

with requires_extra("openapi"):
    from scripted_tool.sources.openapi.api import Api, load

__all__ = ["Api", "load"]
