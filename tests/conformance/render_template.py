"""Render conversations with transformers, as the reference for our own rendering.

Reads a JSON list of {template, messages, tools} and prints a JSON list of prompts.
Given a hub id instead, prints that model's template as a JSON string.
"""

import json
import sys
from datetime import datetime
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any


def render(case: dict[str, Any]) -> str:
    # Imported by name so that type checking does not need transformers installed.
    templates = import_module("transformers.utils.chat_template_utils")
    # Our templates get a fixed date.
    vars(templates)["datetime"] = SimpleNamespace(now=lambda: datetime(2027, 1, 1, 12))
    prompts, _ = templates.render_jinja_template(
        conversations=[case["messages"]],
        tools=case["tools"] or None,
        chat_template=case["template"],
        add_generation_prompt=True,
        enable_thinking=False,
        bos_token="<|endoftext|>",
        eos_token="<|im_end|>",
    )
    return str(prompts[0])


def template_of(model: str) -> str:
    hub = import_module("huggingface_hub")

    def read(name: str) -> str:
        return Path(hub.hf_hub_download(model, name)).read_text(encoding="utf-8")

    template = json.loads(read("tokenizer_config.json")).get("chat_template")
    return str(template or read("chat_template.jinja"))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps(template_of(sys.argv[1])))
    else:
        print(json.dumps([render(case) for case in json.load(sys.stdin.buffer)]))
