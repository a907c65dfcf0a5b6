"""What the driver knows of a camera beyond one connection."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class History:
    """It is kept from the bench's opening.

    Attributes:
        counts: A stale frame is one that came too soon to be fresh, and was dropped.
        levels: Gain and black level as first set. A camera that lost its power gets them again.
        arming: The wait between starting the stream and the first trigger.
    """

    counts: Counter[str] = field(default_factory=lambda: Counter(frames=0, lost=0, incomplete=0, stale=0, reconnects=0))
    levels: dict[str, float | None] = field(default_factory=dict)
    arming: float = 0.005
    trigger_fails: bool = False

    def missed_after_start(self) -> None:
        """Give it longer to arm. If that does not help, and it has never given a frame, do without its trigger."""
        self.trigger_fails = self.arming > 0.1 and not self.counts["frames"]
        self.arming = 0.25
