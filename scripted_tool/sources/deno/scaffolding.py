"""A new tool folder that works as it is."""

import json
import os
from pathlib import Path

from scripted_tool.definition import Tool, ToolDef
from scripted_tool.run.catalog import check_name
from scripted_tool.sources.naming import command_name

_CODE = """\
import { getHomePath } from "./shinkai-local-support.ts";

type Config = { greeting: string };
type Inputs = { name: string };

export async function run(config: Config, inputs: Inputs) {
  const message = `${config.greeting}, ${inputs.name}!`;
  // The script sees what the tool writes in its home. Console output goes to the log.
  await Deno.writeTextFile(`${await getHomePath()}/greeting.txt`, `${message}\\n`);
  console.log("greeted", inputs.name);
  return { message };
}
"""


def scaffold(folder: str | os.PathLike[str]) -> Path:
    """Make the folder, whose name is the command's. Raises `FileExistsError` if there is anything of that name."""
    path = Path(folder)
    if path.name and (usable := command_name(path.name)) != path.name:
        raise ValueError(f"{path.name!r} cannot be a command's name; try {usable!r}")
    check_name(Tool(ToolDef(path.name, ""), print))  # Or the command would need a prefix.
    metadata = {
        "name": path.name,
        "description": "Greet someone by name.",
        "keywords": [],
        "configurations": {"type": "object", "properties": {"greeting": {"type": "string", "default": "Hello"}}},
        "parameters": {
            "type": "object",
            "properties": {"name": {"type": "string", "description": "Whom to greet."}},
            "required": ["name"],
        },
        "result": {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]},
    }
    path.mkdir(parents=True)
    (path / "metadata.json").write_text(json.dumps(metadata, indent=2) + "\n", encoding="utf-8")
    (path / "tool.ts").write_text(_CODE, encoding="utf-8")
    return path
