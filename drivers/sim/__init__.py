"""The simulated bench: six devices that share one hidden truth."""

from optibench.drivers.sim.devices import SimCamera, SimFlipper, SimMirror, SimScreen, SimSource, SimStage

__all__ = ["SimCamera", "SimFlipper", "SimMirror", "SimScreen", "SimSource", "SimStage"]
