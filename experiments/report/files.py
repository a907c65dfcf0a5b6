"""The folder beside a page, with its figures and tables for a paper."""

import json
from base64 import b64encode
from io import BytesIO
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from optibench.core.files import replacing
from optibench.experiments.report.tables import Sheet

_LIST = "contents.json"


def data_url(content: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


class Files:
    """Collects them, so that nothing is replaced until all are made."""

    def __init__(self, figures: str) -> None:
        self._figures, self._contents = figures, dict[str, bytes]()

    def figure(self, name: str, figure: Figure | None) -> str | None:
        """Keep a figure, and return it for the page."""
        if figure is None:
            return None
        drawn = {kind: BytesIO() for kind in ("svg", self._figures)}
        with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default's fonts
            for kind, content in drawn.items():
                figure.savefig(content, format=kind, dpi=150)
        self._contents[f"{name}.{self._figures}"] = drawn[self._figures].getvalue()
        return data_url(drawn["svg"].getvalue(), "svg+xml")

    def csv(self, name: str, sheet: Sheet) -> None:
        self._contents[f"{name}.csv"] = sheet.as_csv().encode("utf-8-sig")

    def table(self, name: str, sheet: Sheet) -> None:
        self.csv(name, sheet)
        self._contents[f"{name}.tex"] = sheet.as_latex().encode()

    def write(self, folder: Path) -> None:
        """What an earlier report left there goes, since it may show more than this one. Other files stay."""
        for name in json.loads((folder / _LIST).read_bytes()) if (folder / _LIST).exists() else ():
            (folder / Path(name).name).unlink(missing_ok=True)
        for name, content in ({_LIST: json.dumps(list(self._contents)).encode()} | self._contents).items():
            with replacing(folder / name) as temporary:
                temporary.write_bytes(content)
