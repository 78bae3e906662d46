"""Writing a record's figures to disk."""

from pathlib import Path

import paper_figs
from induction import files, store


def draw(record: store.Record, folder: Path) -> list[Path]:
    """Write each figure of `record` that `folder` lacks as PDF and PNG, and return all the PNG files."""
    for name in record.figures:
        if not all((folder / f"{name}.{suffix}").exists() for suffix in ("png", "pdf")):
            for suffix, content in paper_figs.render(name, record.data).items():
                files.write(folder / f"{name}.{suffix}", content)
    return [folder / f"{name}.png" for name in record.figures]
