"""Cases for `locate` from Debian's patches: `python -m tests.bench.locate_cases FOLDER DSC... > CASES`.

Get each DSC with `apt-get source --download-only NAME`. It is unpacked in FOLDER with dpkg-source, less
its `debian` folder: as upstream released it, or with `--patched` after every patch.

A case is a patch that changes one to three of upstream's code files, not counting tests, docs and examples.
Its task is the description without headers, trailers and URLs, which must have four words or more and hold
none of those files' paths. A package gives at most 25, chosen by checksum.
"""

import argparse
import json
import re
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

CODE = re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|cs|erl|go|hs|java|js|ts|mli?|php|pl|pm|py|rb|rs|sh)$")
ASIDE = re.compile(r"(^|/)(t|[Tt]ests?|testsuite|spec|docs?|examples?)/|(^|/)test[_-]|[_.-]test\.|Tests?\.")
TRAILER = re.compile(
    r"^\s*(?:[A-Z]\w*-[\w-]+|[Oo]rigin|[Bb]ug|Author|Forwarded|From|Date|Closes|Fixes):.*\n?|^ charset=.*"
    r"|https?://\S+|\(cherry picked.*",
    re.MULTILINE,
)


def task_of(patch):
    head = re.split(r"^(?:---|diff |Index: )", patch, maxsplit=1, flags=re.MULTILINE)[0]
    found = re.search(r"^(?:Subject|Description): *(?:\[PATCH[^]]*\] *)?(.*)", head, re.DOTALL | re.MULTILINE)
    return TRAILER.sub("", found[1]).strip()[:1200] if found else ""


def cases_in(root):
    series = root / "debian/patches/series"
    cases = {}
    for name in re.findall(r"^[^#\s]+", series.read_text() if series.exists() else "", re.MULTILINE):
        patch = (series.parent / name).read_text(encoding="utf-8", errors="replace")
        task, changed = task_of(patch), set(re.findall(r"^\+\+\+ [^/\s]+/(\S+)", patch, re.MULTILINE))
        files = [
            path
            for path in changed
            if CODE.search(path) and not ASIDE.search(path) and (root / path).exists()
        ]
        if 1 <= len(files) <= 3 and len(task.split()) >= 4 and not any(path in task for path in files):
            cases[sha256(task.encode()).digest()] = {"task": task, "files": sorted(files)}
    return [cases[checksum] for checksum in sorted(cases)[:25]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("packages", type=Path, nargs="+", metavar="dsc")
    parser.add_argument("--patched", action="store_true", help="the tree holds every change")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    state = "patched" if options.patched else "upstream"
    for dsc in options.packages:
        name = dsc.name.partition("_")[0]
        root = options.folder / f"{name}-{state}"
        unpack = ["dpkg-source", "--no-copy", "--no-check", "--skip-patches", "--extract", dsc, root]
        subprocess.run(unpack, check=True, stdout=subprocess.DEVNULL)
        for case in cases_in(root):
            print(json.dumps({"package": f"{name}=={state}", "registry": "debian", **case}))
        if options.patched:
            subprocess.run(["dpkg-source", "--before-build", root], check=True, stdout=subprocess.DEVNULL)
        shutil.rmtree(root / "debian")
        shutil.rmtree(root / ".pc", ignore_errors=True)


if __name__ == "__main__":
    main()
