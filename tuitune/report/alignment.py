"""Plain-text tables."""

from collections.abc import Sequence

from rich.cells import cell_len


def aligned(headings: list[str], columns: Sequence[Sequence[str]], left: set[int]) -> list[str]:
    """Returns the headings' line and a line for each row. The columns in `left` align left, and the others right."""
    padded = []
    for index, (heading, cells) in enumerate(zip(headings, columns, strict=True)):
        texts = [heading, *cells]
        width = max(widths := list(map(cell_len, texts)))
        spaced = zip(texts, (" " * (width - each) for each in widths), strict=True)
        padded.append([text + space if index in left else space + text for text, space in spaced])
    return ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
