"""Turns a captured screen into SVG: tmux capture-pane -e -p | python3 screenshot.py > man/screen.svg

Blocks, rules and braille are drawn as shapes, so that the picture does not depend on a font.
"""

import re
import sys
from collections.abc import Iterator
from html import escape

WIDTH, HEIGHT, MARGIN = 9, 18, 12
INK, PAPER = "#d8dee9", "#14171c"
RULES = {"─": "lr", "│": "ud", "╭": "rd", "╮": "ld", "╰": "ru", "╯": "lu", "└": "ru", "┤": "udl", "┬": "lrd"}
BRAILLE = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def colour(number: int) -> str:
    """One of the 240 colours past a terminal's first 16."""
    if number >= 232:
        return "#" + f"{8 + 10 * (number - 232):02x}" * 3
    levels = ((number - 16) // 36, (number - 16) // 6 % 6, (number - 16) % 6)
    return "#" + "".join(f"{level and 55 + 40 * level:02x}" for level in levels)


def cells(screen: str) -> Iterator[tuple[int, int, str, str, str, bool]]:
    """Each character's column, row, self, ink, paper and boldness."""
    x, y, ink, paper, bold = 0, 0, INK, PAPER, False
    for match in re.finditer(r"\x1b\[([\d;]*)m|(.)", screen, re.DOTALL):
        for code in re.findall(r"[34]8;5;\d+|\d+", match[1] or ""):
            if code.startswith(("38;", "48;")):
                chosen = colour(int(code[5:]))
                ink, paper = (chosen, paper) if code[0] == "3" else (ink, chosen)
            ink = INK if code in ("0", "39") else ink
            paper = PAPER if code in ("0", "49") else paper
            bold = code == "1" or (bold and code not in ("0", "22"))
        if match[2] == "\n":
            x, y = 0, y + 1
        elif match[2]:
            yield x, y, match[2], ink, paper, bold
            x += 1


def box(x: float, y: float, width: float, height: float) -> str:
    return f"M{x:g} {y:g}h{width:g}v{height:g}h{-width:g}z"


def shape(character: str, x: int, y: int) -> str | None:
    code, middle_x, middle_y = ord(character), x + WIDTH // 2, y + HEIGHT // 2
    if 0x2581 <= code <= 0x2588:
        return box(x, y + HEIGHT, WIDTH, -HEIGHT * (code - 0x2580) / 8)
    if 0x2589 <= code <= 0x258F:
        return box(x, y, WIDTH * (0x2590 - code) / 8, HEIGHT)
    if 0x2800 <= code <= 0x28FF:
        dots = (dot for bit, dot in enumerate(BRAILLE) if code >> bit & 1)
        return "".join(box(x + 1 + across * 4.5, y + 1 + down * 4.5, 2.5, 2.5) for across, down in dots)
    arms = {
        "l": box(x, middle_y, WIDTH // 2 + 1, 1),
        "r": box(middle_x, middle_y, WIDTH - WIDTH // 2, 1),
        "u": box(middle_x, y, 1, HEIGHT // 2),
        "d": box(middle_x, middle_y, 1, HEIGHT // 2),
    }
    return "".join(arms[arm] for arm in RULES[character]) if character in RULES else None


def main() -> None:
    drawn = list(cells(sys.stdin.read()))
    width = (max(cell[0] for cell in drawn) + 1) * WIDTH + 2 * MARGIN
    height = (max(cell[1] for cell in drawn) + 1) * HEIGHT + 2 * MARGIN
    paths: dict[str, str] = {}
    letters = []
    for column, row, character, ink, paper, bold in drawn:
        x, y = MARGIN + column * WIDTH, MARGIN + row * HEIGHT
        if paper != PAPER:
            paths[paper] = paths.get(paper, "") + box(x, y, WIDTH, HEIGHT)
        if outline := shape(character, x, y):
            paths[ink] = paths.get(ink, "") + outline
        elif character != " ":
            style = (f' fill="{ink}"' if ink != INK else "") + (' font-weight="bold"' if bold else "")
            letters.append(f'<text x="{x}" y="{y + 14}"{style}>{escape(character)}</text>')
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" fill="{INK}"', end=" ")
    print('font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14.5">')
    print(f'<rect width="{width}" height="{height}" rx="8" fill="{PAPER}"/>')
    for ink, outlines in paths.items():
        print(f'<path fill="{ink}" d="{outlines}"/>')
    print("".join(letters) + "\n</svg>")


if __name__ == "__main__":
    main()
