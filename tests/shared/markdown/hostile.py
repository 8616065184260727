"""Seeded texts made of the pieces on which Markdown's parsing turns."""

LEADS = [
    *["", "", "", "", " ", "  ", "   ", "    ", "     ", "      ", "\t", " \t"],
    *["> ", "> ", ">", ">\t", "- ", "- ", "* ", "-\t", "-", "-    ", "-     ", "1. ", "2. ", "10) ", "1.  "],
]
BLOCKS = [
    *[
        "```",
        "```",
        "```",
        "````",
        "~~~",
        "~~~~",
        "``` ",
        "```js",
        "```js",
        "```text",
        "~~~sql",
        "````md",
        "``` Python x",
    ],
    *["```echarts", "```nope", "~~~ `", "```js | a", "```js\u00a0", "```j&#115;x", "```js\x0b", "```js`", "```\x0c"],
    *["@startuml", "@startuml", "@enduml", "![a](u)", "![a](u)", "![r]", "[r]: u", "[r]:", '"t', "<img src=x>"],
    *["", "", "", "", "a", "a", "a | b", "-|-", "--", "|-|-|", ":-", "a |", "---", "===", "* *", "# h"],
]
INLINES = [
    *[
        "`",
        "`",
        "`",
        "``",
        "```",
        "![a](u)",
        "`![a](u)`",
        "`![a](u)`",
        "![r]",
        "![a][r]",
        "!",
        "[",
        "]",
        "](",
        ")",
        "[r]",
    ],
    *["\\", "|", "\\|", " ", " ", "a", "<http://a", ">", "<", '"', "*", "&#33;", "\u2028", "\x85", "\0", "[a](u)"],
]
ENDS = [*["\n"] * 12, "\r\n", "\r", "\n\n"]


def text(random):
    lines, lead = [], ""
    inline = random.choice([0.05, 0.2, 0.9])
    for _ in range(random.randint(1, 12)):
        # Most lines go on in the quotes and items of the line before, or nothing would ever be nested.
        kept = "".join(char if char in ">\t" else " " for char in lead)
        kept = random.choice([kept, kept, kept, kept[: random.randint(0, len(kept))], ""])
        lead = kept + "".join(random.choices(LEADS, k=random.choice([0, 0, 0, 1, 1, 2])))
        if random.random() < inline:
            body = "".join(random.choices(INLINES, k=random.randint(1, 7)))
        else:
            body = random.choice(BLOCKS)
        lines.append(lead + body + random.choice(ENDS))
    return "".join(lines)[: random.choice([None, -1])]


def cuts(random, text):
    places = sorted(random.choices(range(len(text) + 1), k=random.randint(1, 8)))
    return [text[start:end] for start, end in zip([0, *places], [*places, None], strict=True)]
