"""Where GenTL producers are installed. Nothing here loads one: a GigE producer broadcasts once it is loaded."""

import os
import sys
from pathlib import Path

SEARCH_PATH = f"GENICAM_GENTL{64 if sys.maxsize > 2**32 else 32}_PATH"


def installed_producers() -> list[Path]:
    """The `.cti` files in the folders that camera makers' installers list in the environment."""
    folders = (Path(entry.strip('"')) for entry in os.environ.get(SEARCH_PATH, "").split(os.pathsep) if entry)
    files = (file for folder in folders for file in sorted(folder.glob("*")) if file.suffix.lower() == ".cti")
    return list(dict.fromkeys(file.resolve() for file in files))
