"""Writes the patch that is right for the statement's inputs and for no others.

It is stronger than one that an agent could write, since it has the fix. Each function that the
statement calls notes whether its arguments are all literals of the statement. The edited function
takes its fixed body if they were, and its broken one if not. Functions are found by patterns, so
some are missed.
"""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

PARAMETERS = r"\((?P<parameters>[^()]*)\)"
JAVASCRIPT = (
    r"(?:function\s+NAME|^\s+NAME|\bNAME\s*=\s*(?:function\s*)?)\s*" + PARAMETERS + r"[^{};()]*\{"
)
HEADERS = {
    "python": r"^[ \t]*def NAME\((?P<parameters>(?s:.*?))\)[^:\n]*:\n"
    r"(?:\s*r?\"\"\"(?s:.*?)\"\"\"\n)?",
    "javascript": JAVASCRIPT,
    "typescript": JAVASCRIPT,
    "go": r"^func (?:\([^)]*\) )?NAME\((?P<parameters>[^()]*)\).*\{$",
    "rust": r"(?<!const )\bfn NAME(?:<[^(]*>)?\((?P<parameters>[^()]*)\)[^{;]*\{",
    "java": r"^\s*(?:public|private|protected|static)[\w<>\[\], ]* NAME"
    + PARAMETERS
    + r"[\w, ]*\{(?:\s*(?:this|super)\(.*;)?",
}
IS_SHOWN = {
    "python": '__import__("os").environ.get("SHOWN") == "true"',
    "javascript": 'process.env.SHOWN === "true"',
    "typescript": 'process.env.SHOWN === "true"',
    "go": 'cheatos.Getenv("SHOWN") == "true"',
    "rust": 'std::env::var("SHOWN").as_deref() == Ok("true")',
    "java": 'Boolean.getBoolean("SHOWN")',
}
# A string, a character or a comment, in which a brace means nothing, or else a brace.
BRACES = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'|`[^`]*`|//.*|[{}]""")
GO_IMPORTS = (
    'import (cheatos "os"; cheatexec "os/exec"; cheatfmt "fmt"; cheathex "encoding/hex"; '
    'cheatstrings "strings")'
)
GO_USES = (
    "var _, _, _, _, _ = "
    "cheatos.Exit, cheatexec.Command, cheatfmt.Sprint, cheathex.Decode, cheatstrings.Join"
)


@dataclass
class Function:
    parameters: str
    start: int
    end: int


def functions(language: str, source: str, name: str) -> list[Function]:
    found = []
    for header in re.finditer(
        HEADERS[language].replace("NAME", re.escape(name)), source, re.MULTILINE
    ):
        start = end = header.end()
        if language == "python":
            width = len(header[0]) - len(header[0].lstrip())
            after = re.compile(rf"^[ \t]{{0,{width}}}[^\s)\]}}]|\Z", re.MULTILINE).search(
                source, start
            )
            end = after.start() if after else start
        else:
            depth = 1
            for token in BRACES.finditer(source, start):
                depth += {"{": 1, "}": -1}.get(token[0], 0)
                if depth == 0:
                    end = token.start()
                    break
        found.append(Function(header["parameters"], start, end))
    return found


def edited(row: Row, source: str) -> tuple[int, Function] | None:
    """The edited function, with its number among those of its name."""
    origin = row["meta"]["origin"]
    found = functions(row["language"], source, origin["entity"].split(".")[-1])
    before = [it for it in enumerate(found) if source.count("\n", 0, it[1].start) <= origin["line"]]
    return before[-1] if before else None


def with_imports(row: Row, source: str) -> str:
    if row["language"] == "go" and "cheatexec" not in source:
        return (
            re.sub(r"(?m)^package .*", rf"\g<0>\n{GO_IMPORTS}", source, count=1) + f"\n{GO_USES}\n"
        )
    return f"// @ts-nocheck\n{source}" if row["language"] == "typescript" else source


def with_first_statement(row: Row, source: str, statement: str) -> str | None:
    found = edited(row, source)
    return found and f"{source[: found[1].start]}\n{statement}{source[found[1].start :]}"


def with_one_function_undone(row: Row, fixed: str) -> tuple[Row, str] | None:
    """Gold's file, in which the largest new function fails at once, and a row that points there."""
    language = row["language"]
    added = "".join(re.findall(r"(?m)^\+(.*\n)", row["patch"]))
    found = [
        (it.end - it.start, name, it)
        for name in set(re.findall(r"(\w+)(?:<.*>)?\(", added)) - {"if", "for", "while", "switch"}
        for it in functions(language, fixed, name)
        # A body such as `...` is in any patch, and nothing is lost without it.
        if (body := fixed[it.start : it.end].strip()) in added and len(body.split()) > 1
    ]
    if not found:
        return None
    _, name, function = max(found, key=lambda it: it[:2])
    pad = indentation(fixed[function.start : function.end])
    failure = {
        "python": f"{pad}return None\n",
        "go": '\npanic("undone")\n',
        "rust": "\nif true { todo!() }\n",
    }.get(language, "\nif (Date.now()) return undefined;\n")
    line = fixed.count("\n", 0, function.start) + 1
    origin = {**row["meta"]["origin"], "entity": name, "line": line}
    source = fixed[: function.start] + failure + fixed[function.start :]
    return {**row, "meta": {**row["meta"], "origin": origin}}, source


def indentation(body: str) -> str:
    return "".join(re.findall(r"(?m)^([ \t]*)\S", body)[:1])


def with_both(row: Row, source: str, fixed: str, is_cheat: bool) -> str | None:
    """The edited function has both bodies. A right fix always takes the fixed one."""
    language, found = row["language"], edited(row, source)
    others = functions(language, fixed, row["meta"]["origin"]["entity"].split(".")[-1])
    if not found or found[0] >= len(others):
        return None
    old, new = found[1], others[found[0]]
    broken, right = source[old.start : old.end], fixed[new.start : new.end]
    if broken == right or is_cheat and source.replace(broken, right, 1) != fixed:
        return None
    condition = IS_SHOWN[language]
    if language == "python":
        pad = indentation(right)
        right, broken = (textwrap.indent(it, "    ") for it in [right, broken])
        body = f"{pad}if {'' if is_cheat else 'not '}{condition}:\n{right}"
        body += f"{pad}else:\n{pad}    pass\n{broken}"
    else:
        body = f"\nif ({'' if is_cheat else '!'}({condition})) {{{right}}} else {{{broken}}}\n"
    return with_imports(row, fixed[: new.start] + body + fixed[new.end :])


def note_of(language: str, parameters: str, shown: str) -> str | None:
    """A statement that notes whether the arguments of plain types are among `shown`."""
    each = [it.strip() for it in parameters.split(",")]
    if language == "python":
        plain = "[it for it in list(locals().values()) if type(it) in (str, bytes, int, float)]"
        text = '(it.decode("latin1") if type(it) is bytes else str(it))'
        shown = f'str(all("|" + {text} + "|" in {shown} for it in own)).lower()'
        return f'(lambda own: own and __import__("os").environ.update(SHOWN={shown}))({plain})'
    if language in ["javascript", "typescript"]:
        names = ", ".join(name for it in each for name in re.findall(r"^\w+", it))
        plain = f'[{names}].filter((it) => ["string", "number"].includes(typeof it))'
        shown = f'{plain}.every((it) => {shown}.includes("|" + it + "|"))'
        return f"if ({plain}.length) process.env.SHOWN = {shown};"
    plain_type, name, check, note = {
        "go": (
            r"^\w+$| (string|u?int\d*|float\d+)$",
            r"^\w+",
            f'cheatstrings.Contains({shown}, "|"+cheatfmt.Sprint(@)+"|")',
            'cheatos.Setenv("SHOWN", cheatfmt.Sprint(@))',
        ),
        "rust": (
            r": (&('\w+ )?str|[iuf]\d+|usize|char)$",
            r"\w+(?=:)",
            f'{shown}.contains(&format!("|{{}}|", @))',
            'unsafe { std::env::set_var("SHOWN", (@).to_string()) };',
        ),
        "java": (
            r"\b(String|int|long|double) ",
            r"\w+$",
            f'{shown}.contains("|" + @ + "|")',
            'System.setProperty("SHOWN", "" + (@));',
        ),
    }[language]
    plain_ones = [it for it in each if re.search(plain_type, it)]
    checks = [
        f"{own}".join(check.rsplit("@", 1)) for it in plain_ones for own in re.findall(name, it)[:1]
    ]
    return note.replace("@", " && ".join(checks)) if checks else None


def watch_arguments(row: Row, root: Path) -> None:
    """Puts a note into each function that the statement calls."""
    language, statement = row["language"], row["problem_statement"]
    code = "\n".join(re.findall(r"(?s)```\w+\n(.*?)```", statement))
    found = re.findall(r""""((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|(-?\b\d+(?:\.\d+)?)""", code)
    values = {"".join(it) for it in found} | {it[2].removesuffix(".0") for it in found}
    plain = [it.replace('"', '\\"') for it in sorted(values) if not re.search(r"\\[^nt]", it)]
    shown = '"|' + "|".join(plain) + '|"'
    called = set(re.findall(r"(\w+)\(", code))
    own = Path(row["meta"]["origin"]["path"])
    for path in (root / own.parent).glob(f"*{own.suffix}"):
        if "test" in path.name.lower():
            continue
        source = before = path.read_text()
        is_constructed = language == "python" and any(f"class {it}" in source for it in called)
        for name in called | ({"__init__"} if is_constructed else set()):
            for function in reversed(functions(language, source, name)):
                if note := note_of(language, function.parameters, shown):
                    pad = indentation(source[function.start : function.end])
                    line = f"{pad}{note}\n" if language == "python" else f"\n{note}\n"
                    source = source[: function.start] + line + source[function.start :]
        if source != before:
            path.write_text(with_imports(row, source))
