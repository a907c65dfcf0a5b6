"""Colours for a dark lab, where a white window would reach the camera."""

import pyqtgraph as pg
from PyQt6.QtGui import QColor, QPalette
from PyQt6.QtWidgets import QApplication

BACK, FIELD, RAISED, TEXT, DIM = "#1e2024", "#131417", "#32363d", "#d0d3d8", "#8b919b"
ACCENT, GOOD, WARN, BAD = "#4ea3e0", "#62c08a", "#e6a23c", "#ff5c5c"

_STYLE = f"""
QToolTip {{ color: {TEXT}; background: {RAISED}; border: 1px solid {DIM}; }}
QDockWidget::title {{ background: {RAISED}; padding: 3px; }}
QDockWidget::close-button, QDockWidget::float-button {{ background: #b4b9c2; border: none; border-radius: 2px; }}
QMainWindow::separator {{ background: {FIELD}; width: 5px; height: 5px; }}
QPushButton:checked, QPushButton[main=true]:enabled {{ background: #24608c; color: white; }}
QCheckBox::indicator:unchecked {{ border: 1px solid {DIM}; border-radius: 2px; background: {FIELD}; }}
QProgressBar {{ background: {FIELD}; border: none; text-align: center; }}
QProgressBar::chunk {{ background: #24608c; }}
#stop {{ background: #b3261e; color: white; font-weight: bold; padding: 5px 26px; }}
#simulated {{ background: {WARN}; color: black; font-weight: bold; padding: 3px 10px; border-radius: 3px; }}
#verdict {{ font-size: 12pt; }}
#trouble {{ background: #4a1d1a; }}
"""


def apply(app: QApplication) -> None:
    role, palette = QPalette.ColorRole, QPalette(QColor(RAISED), QColor(BACK))
    colours = {
        TEXT: (role.WindowText, role.Text, role.ButtonText),
        FIELD: (role.Base,),
        BACK: (role.AlternateBase,),
        DIM: (role.PlaceholderText,),
        "#24608c": (role.Highlight,),
    }
    for colour, roles in colours.items():
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in colours[TEXT]:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor("#666b73"))
    app.setStyle("Fusion")
    app.setPalette(palette)
    app.setStyleSheet(_STYLE)
    pg.setConfigOptions(background=FIELD, foreground=DIM, imageAxisOrder="row-major")
