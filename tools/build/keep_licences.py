"""Copies each conda package's licence texts into the environment that runs this.

They are otherwise only in the installer's download cache, which may be emptied before an archive
or a wheel needs them.
"""

import json
import shutil
import sys
from pathlib import Path

PREFIX = Path(sys.prefix)

for record in PREFIX.glob("conda-meta/*.json"):
    package = json.loads(record.read_text())
    texts = Path(package.get("extracted_package_dir", ""), "info/licenses")
    if texts.is_dir():
        shutil.copytree(texts, PREFIX / "share/package-licences" / package["name"])
