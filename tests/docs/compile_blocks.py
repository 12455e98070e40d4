#!/usr/bin/env python3
"""Compiles the C++ blocks of a Markdown page. Errors point at the page's own lines.

usage: compile_blocks.py PAGE COMPILER [FLAG...]

- A block with an #include and a `main` is a whole program, and is compiled alone, exactly as shown.
- The other blocks share one translation unit, after prelude.hpp. Everything up to a block's last function or type
  definition stands at namespace scope, where later blocks see it and may define it anew. The rest is the body of a
  function that has a `weft::fiber& f`.
- A comment of the form `<!-- cpp DECLARATIONS -->` declares what the blocks after it use but do not show.
"""

import pathlib
import re
import subprocess
import sys
import textwrap

PRELUDE = pathlib.Path(__file__).resolve().with_name("prelude.hpp")

PIECE = re.compile(r"^ *```(?:cpp|c\+\+) *\n(?P<shown>.*?)^ *```|<!-- cpp\s(?P<hidden>.*?)-->", re.M | re.S)
INCLUDE = re.compile(r"^#include .*$", re.M)
# A definition starts in the first column, and ends on the same line or at the next brace in that column.
DEFINITION = re.compile(
    r"""^(?: (?:struct|class|enum|namespace)\b [^;{]*
           | (?!(?:if|else|for|while|switch|return)\b) \w[\w:<>,&*\ ]* [\ &*] \w+ \( [^;{\[]* \) [\w\ ]*
         ) \{ (?: [^\n]*\};? (?:\ *//[^\n]*)? $ | .*? ^\} [^\n]* $ )""",
    re.M | re.S | re.X,
)


def translation_units(page):
    text = page.read_text(encoding="utf-8")
    includes, fragments = [], []
    for piece in PIECE.finditer(text):
        code = textwrap.dedent(piece[piece.lastgroup])
        first_line = text.count("\n", 0, piece.start(piece.lastgroup)) + 1

        def located(code, skipped=0):
            return f'#line {first_line + skipped} "{page}"\n{code}\n'

        if INCLUDE.search(code) and "int main(" in code:
            yield located(code)
            continue
        includes += INCLUDE.findall(code)
        code = INCLUDE.sub("", code)
        ends = [len(code)] if piece.lastgroup == "hidden" else [found.end() for found in DEFINITION.finditer(code)]
        split = max(ends, default=0)
        declarations, statements = located(code[:split]), located(code[split:], code.count("\n", 0, split))
        fragments.append(
            f"namespace block_{len(fragments)} {{\n{declarations}auto body(weft::fiber& f) {{{{\n{statements}}}}}\n"
        )
    if fragments:
        yield "\n".join([f'#include "{PRELUDE}"', *includes, *fragments, "}" * len(fragments)])


def main(page, *compiler):
    command = [*compiler, "-std=c++20", "-fsyntax-only", "-Werror=unused-result", "-x", "c++", "-"]
    units = translation_units(pathlib.Path(page))
    return any([subprocess.run(command, input=unit.encode(), check=False).returncode for unit in units])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
