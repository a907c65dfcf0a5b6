"""Messages name the command that helps. In the window they name its button."""

import re
from collections.abc import Iterable

_BUTTONS = {
    r"`optibench calibrate --step screen`": "Calibrate ▸ Screen ▸ Only this",
    r"`--step screen`": "Screen ▸ Only this",
    r"`optibench calibrate --settle-sign`": "Calibrate ▸ Settle the sign",
    r"`optibench calibrate[^`]*`": "Calibrate",
    r"`optibench check`": "Calibrate ▸ Check",
    r"`optibench stage --home`": "Live ▸ Home",
    r"`optibench stage --to`": "Live ▸ Stage",
    r"`optibench lens fit --out`": "Mirror ▸ Save reachable",
    r"; `optibench init` writes one with comments": " in the panel Bench",
    r'call bench\.reconnect\("\w+"\)': "press Reconnect",
    r"(?<=[ (])--resume": "Resume",
    r"(?<= )--faces": "Results ▸ Face models",
    r"(?<= )--train": "Results ▸ Training photos",
}


def for_the_window(text: str) -> str:
    for command, button in _BUTTONS.items():
        text = re.sub(command, button, text)
    return text


def paragraph(lines: Iterable[str]) -> str:
    return for_the_window("\n".join(lines))
