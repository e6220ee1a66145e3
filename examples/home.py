"""Writes home.jsonl, a made-up chat log in which an assistant works lamps and screens by tools."""

import json
from itertools import permutations, product
from pathlib import Path

NAMES = {"turn on": "switch_on", "turn off": "switch_off", "dim": "dim"}
ROOMS, DEVICES = ["hall", "attic", "garage"], ["lamp", "screen"]
PARAMETERS = {
    "type": "object",
    "properties": {"room": {"type": "string"}, "device": {"type": "string"}},
}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": PARAMETERS}}
    for name in NAMES.values()
]
CALLS = {
    f"{verb} the {room} {device}": {
        "name": NAMES[verb],
        "arguments": json.dumps({"room": room, "device": device}),
    }
    for verb, room, device in product(NAMES, ROOMS, DEVICES)
}

if Path("home.jsonl").exists():
    raise SystemExit("home.jsonl exists already, so nothing was written.")

with open("home.jsonl", "w", encoding="utf-8") as file:
    for requests in [*permutations(CALLS, 1), *permutations(CALLS, 2)]:
        calls = [{"type": "function", "function": CALLS[request]} for request in requests]
        messages = [
            {"role": "user", "content": " and ".join(requests)},
            {"role": "assistant", "tool_calls": calls},
        ]
        print(json.dumps({"messages": messages, "tools": TOOLS}), file=file)
