"""The simulated bench: five devices that share one hidden truth."""

from optibench.drivers.sim.devices import SimCamera, SimMirror, SimScreen, SimSource, SimStage

__all__ = ["SimCamera", "SimMirror", "SimScreen", "SimSource", "SimStage"]
