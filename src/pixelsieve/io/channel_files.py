"""Images that have a file for each channel, as plate readers write them.

One path stands for all files of an image: ``A01_w{c}.tif`` for ``A01_w1.tif`` and ``A01_w2.tif``.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

CHANNEL = "{c}"

_GUID = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_CHANNEL_WORD = re.compile(
    rf"([0-9]){_GUID}"  # ImageXpress appends an id of the file
    r"|([0-9]+)(?=[a-z]+[0-9])"  # another numbered field follows, as in Operetta's ch1sk1
    r"|([^_.]+)"
)


def joined(files: Iterable[Path], marker: str) -> list[Path]:
    """Put one path in place of the files whose names differ only in the word after `marker`.

    >>> [path.name for path in joined(map(Path, ["a_w1_s1.tif", "a_w2_s1.tif", "b.tif"]), "_w")]
    ['a_w{c}_s1.tif', 'b.tif']
    """
    groups: dict[Path, list[Path]] = defaultdict(list)
    for file in files:
        before, found, after = file.name.rpartition(marker)
        word = _CHANNEL_WORD.match(after) if found else None
        name = before + marker + CHANNEL + after[word.end() :] if word else file.name
        groups[file.with_name(name)].append(file)
    return [path if len(set(members)) > 1 else members[0] for path, members in groups.items()]


def members_of(path: Path) -> dict[Path, str]:
    """Find the files that a path with `CHANNEL` stands for, each with the word for its channel."""
    before, found, after = path.name.rpartition(CHANNEL)
    members = {}
    if found and path.parent.is_dir():
        for name in os.listdir(path.parent):  # noqa: PTH208  (a plate has thousands of files)
            word = _CHANNEL_WORD.match(name, len(before)) if name.startswith(before) else None
            if word and name[word.end() :] == after:
                members[path.with_name(name)] = "".join(word.groups(""))
    return members


def without_channel(stem: str) -> str:
    """Return a name without `CHANNEL` and the letters that lead to it.

    >>> without_channel("A01_w{c}_s1"), without_channel("w{c}")
    ('A01_s1', 'w')
    """
    return re.sub(rf"[-_ ]?[a-zA-Z]*{re.escape(CHANNEL)}", "", stem) or stem.replace(CHANNEL, "")
