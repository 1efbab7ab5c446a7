"""How far the step that a round is at has come, and when it should end."""

from pydantic import BaseModel

_MEASURABLE_S = 2
"""Until a step has run this long, its pace in an earlier round is the better guide."""


class Step(BaseModel, frozen=True):
    """name: empty between steps. paces: the seconds that a unit of each step took when it last ran."""

    name: str = ""
    done: int = 0
    total: int = 0
    done_at_start: int = 0
    started_at: float = 0
    ends_at: float | None = None
    paces: dict[str, float] = {}

    def advanced(self, name: str, done: int, total: int, now: float) -> "Step":
        start = self if name == self.name and done >= self.done else Step(done_at_start=done, started_at=now)
        units, seconds, paces = done - start.done_at_start, now - start.started_at, self.paces
        if units and (seconds >= _MEASURABLE_S or done >= total):
            paces = {**paces, name: seconds / units}
        if done >= total:
            return Step(paces=paces)
        ends_at = now + (total - done) * paces[name] if name in paces else None
        return start.model_copy(update={"name": name, "done": done, "total": total, "ends_at": ends_at, "paces": paces})

    def seconds_left(self, now: float) -> float | None:
        """None when there is nothing to go by, or the estimate has been overrun."""
        return self.ends_at - now if self.ends_at is not None and self.ends_at > now else None

    def share_done(self, now: float) -> float | None:
        """A step of one unit, such as training, goes by the clock."""
        if self.total > 1:
            return self.done / self.total
        left = self.seconds_left(now)
        return None if left is None else 1 - left / (now + left - self.started_at)
