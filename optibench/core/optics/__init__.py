"""Wave optics and image formation in torch: differentiable, batched, on any device."""

from optibench.core.optics.imaging import Blur, blur_diameter, mtf
from optibench.core.optics.paper_camera import PaperCamera
from optibench.core.optics.pupil import Pupil
from optibench.core.optics.relay import Optics
from optibench.core.optics.sensor import Sensor
from optibench.core.optics.wavefront import Wavefront

__all__ = ["Blur", "Optics", "PaperCamera", "Pupil", "Sensor", "Wavefront", "blur_diameter", "mtf"]
