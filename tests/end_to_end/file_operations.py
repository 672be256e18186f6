"""Does a seeded series of random things to the files in this folder, and prints what each came to."""

import errno
import os
import random
import shutil
import sys
from pathlib import Path

NAMES = [
    "a",
    "b",
    "c",
    "d",
    "d/a",
    "d/b",
    "d/e",
    "d/e/a",
    "f",
    "f/a",
    "f/e",
    "f/e/a",
    "to_d/a",
    "to_d/b",
    "to_d/e/a",
]


def populate(folder):
    (folder / "d/e").mkdir(parents=True)
    for name in ("a", "b", "d/a", "d/e/a"):
        (folder / name).write_text(f"the user's {name}")
    (folder / "to_d").symlink_to("d")


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def overwrite_start(path, text):
    with open(path, "r+") as file:
        file.write(text)


def everything():
    files = sorted(os.path.join(parent, name) for parent, _, names in os.walk(".") for name in names)
    folders = sorted(parent for parent, _, _ in os.walk("."))
    return folders, [(name, describe(Path(name))) for name in files]


def describe(path):
    return os.readlink(path) if path.is_symlink() else (path.read_text(), path.stat().st_mode)


def from_within(folder, other):
    """Works in a folder by relative paths."""
    start = os.getcwd()
    os.chdir(folder)
    try:
        Path("a").write_text(other)
        return os.path.relpath(os.getcwd(), start), sorted(os.listdir("..")), os.path.exists("../b")
    finally:
        os.chdir(start)


def by_descriptor(folder, other):
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.rename("a", "b", src_dir_fd=descriptor, dst_dir_fd=descriptor)
        return sorted(os.listdir(descriptor)), sorted(os.listdir(descriptor))
    finally:
        os.close(descriptor)


def link_and_unlink(path, other):
    os.link(path, other, follow_symlinks=False)
    os.remove(path)


def make_link(path, other):
    os.symlink(os.path.relpath(other, os.path.dirname(path) or "."), path)


OPERATIONS = {
    "write": lambda path, other: Path(path).write_text(other),
    "append": append,
    "overwrite": overwrite_start,
    "create": lambda path, other: open(path, "x").close(),
    "touch": lambda path, other: Path(path).touch(),
    "truncate": lambda path, other: os.truncate(path, 2),
    "read": lambda path, other: Path(path).read_text(),
    "exists": lambda path, other: (os.path.isfile(path), os.path.isdir(path), os.access(path, os.R_OK)),
    "list": lambda path, other: sorted(os.listdir(path)),
    "mkdir": lambda path, other: os.mkdir(path),
    "makedirs": lambda path, other: os.makedirs(path, exist_ok=True),
    "remove": lambda path, other: os.remove(path),
    "rmdir": lambda path, other: os.rmdir(path),
    "rmtree": lambda path, other: shutil.rmtree(path),
    "replace": os.replace,
    "copy": shutil.copy2,
    "chmod": lambda path, other: os.chmod(path, 0o750),
    "symlink": make_link,
    "link": link_and_unlink,
    "within": from_within,
    "descriptor": by_descriptor,
}


def main():
    for seed in sorted(os.listdir(".")):
        os.chdir(seed)
        choices = random.Random(seed)
        for _ in range(int(sys.argv[1])):
            name, path, other = choices.choice(sorted(OPERATIONS)), *choices.sample(NAMES, 2)
            try:
                result = OPERATIONS[name](path, other)
            except OSError as error:
                # Programs tell these two apart from the rest.
                result = errno.errorcode[error.errno] if error.errno == errno.EEXIST else "refused"
            print(seed, name, path, other, result, everything())
        os.chdir("..")


if __name__ == "__main__":
    main()
