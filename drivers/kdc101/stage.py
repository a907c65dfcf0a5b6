"""The KDC101's driver: lengths instead of counts, limits, and moves that block."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, StrictBool, model_validator

from optibench.core.devices import Stage
from optibench.core.errors import DeviceError, InputError
from optibench.core.tables import Width
from optibench.drivers import extras
from optibench.drivers.ports import AptOptions, check_apt, claim_port, find_apt, opening

if TYPE_CHECKING:
    from optibench.drivers.kdc101.link import Link

_SAMPLE_SECONDS = 2048 / 6e6  # the controller counts speed per sample, times 65536
_ACCELERATION = 1.5e-3
_TOLERANCE, _LEAST_COUNTS = 0.5e-6, 3  # a real move ended 2 counts off
_STALL_SECONDS = 1.5
_HOMING_SECONDS = 150.0  # 100 mm at the factory's 1 mm/s, with room
_FAULTS = ("motion_error", "overtemp", "overcurrent", "motor_current_limit_reached", "encoder_fault")


def _faults(status: Any) -> str:
    return ", ".join(fault.replace("_", " ") for fault in _FAULTS if getattr(status, fault))


def _moving(status: Any) -> bool:
    flags = ("moving_forward", "moving_reverse", "jogging_forward", "jogging_reverse", "homing")
    return any(getattr(status, flag) for flag in flags)


class Kdc101(Stage):
    class Options(AptOptions):
        travel: tuple[Width, Width]
        counts_per_mm: Annotated[float, Field(gt=0, le=1e6)] = 34554.96
        speed_mm_s: Annotated[float, Field(ge=0.01, le=2.6)] = 2.0
        towards_lens: StrictBool = False

        @model_validator(mode="after")
        def _rising(self) -> Self:
            if not self.travel[0] < self.travel[1] <= 0.3:
                raise InputError("travel is the lowest and the highest position, of at most 300 mm")
            return self

    _link: "Link | None" = None
    _serial: str | None = None

    @property
    def serial(self) -> str:
        return self._serial or "unknown"

    @property
    def link(self) -> "Link":
        if self._link is None:
            raise DeviceError("the KDC101 is not connected", "reconnect it")
        return self._link

    def connect(self) -> None:
        extras.require("stage")
        from optibench.drivers.kdc101.link import Link

        wanted = self._serial or self.options.serial
        port = find_apt("KDC101", "27", "stage", self.options.port, wanted)
        claim_port(self.context, port)
        with opening("KDC101", port):
            self._link = link = Link(port)
        unit = link.identify_unit()
        self._serial = check_apt("KDC101", "stage", port, (unit.model_number, unit.serial_number), wanted)
        scale = self.options.counts_per_mm * 65536 * _SAMPLE_SECONDS
        link.set_velocity_params(
            acceleration=max(round(_ACCELERATION * 1e3 * scale * _SAMPLE_SECONDS), 1),
            max_velocity=round(self.options.speed_mm_s * scale),
        )
        link.set_enabled(True)
        if not link.next_status().motor_connected:
            raise DeviceError("the KDC101 has no motor", "switch it off, plug the stage in, and switch it on")

    def close(self) -> None:
        link, self._link = self._link, None
        if link:
            link.shut()

    def identity(self) -> dict[str, Any]:
        return {"stage's counts per metre": self._counts_per_metre}

    def status(self) -> dict[str, Any]:
        status = self.link.next_status()
        return {
            "homed": status.homed,
            "position_mm": status.position / self._counts_per_metre * 1e3 if status.homed else None,
        }

    def troubles(self) -> list[DeviceError]:
        faults = _faults(self.link.next_status())
        return [DeviceError(f"the KDC101 reports: {faults}", "free the stage; switch it off and on")] * bool(faults)

    @property
    def limits(self) -> tuple[float, float]:
        low, high = self.options.travel
        return (-high, -low) if self.options.towards_lens else (low, high)

    @property
    def position(self) -> float:
        return float(self._homed_status().position / self._counts_per_metre)

    def move_to(self, position: float) -> None:
        self.check(position)
        target, start = round(position * self._counts_per_metre), self._homed_status()
        tolerance = max(_TOLERANCE * abs(self._counts_per_metre), _LEAST_COUNTS)

        def arrived(status: Any) -> bool:
            return bool(abs(status.position - target) <= tolerance)

        if arrived(start) and not _moving(start):
            return
        seconds = abs(start.position - target) / self.options.counts_per_mm / self.options.speed_mm_s
        self._run(lambda: self.link.move_absolute(target), arrived, 2 * seconds + 5, f"reach {position * 1e3:.4f} mm")

    def home(self) -> None:
        link, began = self.link, False

        def homed(status: Any) -> bool:
            """The flag of an earlier homing may still be set just after the command."""
            nonlocal began
            began = began or status.homing or link.has_heard("mot_move_homed")
            return bool(began and status.homed)

        link.forget("mot_move_homed")
        self._run(link.home, homed, _HOMING_SECONDS, "find its home")

    @property
    def _counts_per_metre(self) -> float:
        return float(self.options.counts_per_mm * (-1e3 if self.options.towards_lens else 1e3))

    def _homed_status(self) -> Any:
        status = self.link.next_status()
        if not status.homed:
            raise DeviceError(
                "the stage is not homed, so its position means nothing",
                "clear its whole travel, then run `optibench stage --home`",
            )
        return status

    def _run(self, start: Callable[[], None], done: Callable[[Any], bool], seconds: float, aim: str) -> None:
        """Start a motion, and poll until two readings in turn are done and still. Any other end stops the motor.

        Some controllers send no message on arrival, and none is flagged as moving at first.
        """
        clock, still = self.context.clock, 0
        moved = began = clock.now()
        try:
            start()
            while still < 2:
                status = self.link.next_status()
                if faults := _faults(status):
                    raise DeviceError(f"the stage did not {aim}: {faults}", "check that nothing blocks it")
                still = still + 1 if done(status) and not _moving(status) else 0
                moved = clock.now() if still or _moving(status) else moved
                if clock.now() > min(began + seconds, moved + _STALL_SECONDS):
                    switch = " on a limit switch" * (status.forward_limit_switch or status.reverse_limit_switch)
                    raise DeviceError(
                        f"the stage did not {aim}: it is at {status.position / self._counts_per_metre * 1e3:.4f} mm"
                        + switch,
                        "check stage.travel and that nothing blocks it; switch it off and on",
                    )
        except BaseException:
            self.link.stop()
            with suppress(DeviceError):  # so that no frame is taken while it coasts
                deadline = clock.now() + _STALL_SECONDS
                while any(_moving(self.link.next_status()) for _ in range(2)) and clock.now() < deadline:
                    pass
            raise
