"""Which vehicles and people bear on our driving."""

from __future__ import annotations

from collections.abc import Sequence

from drivecap_ros.drive.types import Action, Box, Evidence, Kind, Trend
from drivecap_ros.perception.boxes import centre, inside, size
from drivecap_ros.perception.detector import Detection, Thing
from drivecap_ros.perception.ego import Ego
from drivecap_ros.perception.latch import Latch
from drivecap_ros.perception.tracking import Track, Tracker

# Metres from the middle of our path, to enter it and to stay in it.
_LANE = 1.2, 1.8
_WALKWAY = 1.6, 2.3
_CROSSING = 5.5  # someone walking across the road matters this far to the side
_SQUARELY = 0.9
_CLOSE = 8.0
_CLEAR = 35.0  # metres that must be free, however slowly we drive
_QUEUE_SPEED = 4.0
_STEERING_CLEAR = Action.TURN_LEFT, Action.TURN_RIGHT, Action.REVERSING


def is_own_car(found: Detection) -> bool:
    """Detectors take our bonnet, or the whole view through the windscreen, for a vehicle."""
    width, _ = size(found.box)
    return found.thing is Thing.VEHICLE and (width > 0.93 or (width > 0.45 and found.box.top > 0.58))


class RoadUsers:
    def __init__(self) -> None:
        self._tracker = Tracker()
        self._latches = {kind: Latch() for kind in (Kind.LEAD_VEHICLE, Kind.PEDESTRIAN, Kind.CYCLIST)}
        self._queue = Latch(confirm=1.5, hold=2.0)
        self._obstacle = Latch()
        self._close: Track | None = None
        self._watching = False

    @property
    def blocked(self) -> bool:
        """Whether anything is in our path, be it only a parked or crossing car."""
        return bool(self._obstacle.value or self._close) or any(
            latch.value for latch in self._latches.values()
        )

    @property
    def settled(self) -> bool:
        """Whether nothing is coming or going, and nobody needs watching."""
        latches = *self._latches.values(), self._queue, self._obstacle
        return not self._watching and all(latch.settled for latch in latches)

    def update(self, t: float, detections: Sequence[Detection], ego: Ego) -> list[Evidence]:
        vehicles = [d for d in detections if d.thing is Thing.VEHICLE and d.score > 0.7]
        wheels = [d for d in detections if d.thing in (Thing.BICYCLE, Thing.MOTORCYCLE)]
        people = [d for d in detections if d.thing is Thing.PERSON and d.score > 0.75]
        people = [d for d in people if _on_the_ground(d.box, vehicles, ego)]
        candidates: dict[Kind, list[Track]] = {kind: [] for kind in self._latches}
        tracks = self._tracker.update(t, [*vehicles, *people], ego)
        for track in tracks:
            is_person = track.last.detection.thing is Thing.PERSON
            if kind := _judge_person(track, wheels, ego) if is_person else _judge_vehicle(track, ego):
                candidates[kind].append(track)
        self._watching = any(_needs_watching(track, ego) for track in tracks)
        obstacle = next((track for track in tracks if _obstructs(track, ego)), None)
        self._obstacle.update(t, _evidence(Kind.LEAD_VEHICLE, obstacle))
        nearest = {
            kind: min(some, key=lambda k: k.last.distance, default=None) for kind, some in candidates.items()
        }
        evidence = [self._latches[kind].update(t, _evidence(kind, track)) for kind, track in nearest.items()]
        evidence.append(self._queue.update(t, _heavy_traffic(nearest[Kind.LEAD_VEHICLE], tracks, ego)))
        # The detector loses the back of a lorry that fills the view. It can only go by driving off, and then
        # it is seen again.
        left_it = ego.action in _STEERING_CLEAR or ego.speed - ego.slower > _QUEUE_SPEED
        if obstacle or self._close in tracks or left_it:
            self._close = next((track for track in tracks if _stands_close(track, ego)), None)
        if self._close and _halting(ego) and not self._latches[Kind.LEAD_VEHICLE].value:
            evidence.append(Evidence(Kind.LEAD_VEHICLE, self._close.last.detection.score))
        return [seen for seen in evidence if seen]


def _evidence(kind: Kind, track: Track | None) -> Evidence | None:
    if track is None:
        return None
    found = track.last.detection
    trend = track.trend if kind is Kind.LEAD_VEHICLE else Trend.CROSSING if track.crossed else Trend.NONE
    return Evidence(kind, found.score, found.box, trend)


def _off_path(track: Track, ego: Ego) -> float:
    return track.last.right - ego.path(track.last.distance)


def _needs_watching(track: Track, ego: Ego) -> bool:
    """A person may step into our way. A vehicle there may be parked, which only fresh boxes can tell."""
    if track.last.distance > _reach(ego, held=True):
        return False
    if track.last.detection.thing is Thing.PERSON:
        return abs(_off_path(track, ego)) < _CROSSING
    return abs(_off_path(track, ego)) < _LANE[1] and not (track.drives or ego.action is Action.STOPPED)


def _reach(ego: Ego, held: bool) -> float:
    """Metres within which something in our path bears on our speed."""
    return min(15 + 2.5 * ego.speed, 70) * (1.25 if held else 1)


def _halting(ego: Ego) -> bool:
    return ego.action in (Action.STOPPED, Action.SLOWING)


def _keeps_pace(track: Track, ego: Ego) -> bool:
    """Whether it travels our way, about as fast as we do or faster."""
    speed = ego.speed - ego.slower
    return track.seconds > 0.9 and track.closing_speed < min(0.3 * speed, speed - 1.5)


def _obstructs(track: Track, ego: Ego) -> bool:
    """Whether it spoils a clear road, which it does from further off than it explains our speed."""
    last = track.last
    imagined = last.detection.score < 0.9 and last.distance > _CLOSE
    if imagined or last.distance > max(_CLEAR, 0.6 * _reach(ego, held=False)):
        return False
    # Far ahead, only what is squarely in our way can be told from a car parked beside it.
    near = last.detection.thing is Thing.PERSON or last.distance < _CLOSE + ego.speed
    return abs(_off_path(track, ego)) < _SQUARELY or (track.in_path and near)


def _stands_close(track: Track, ego: Ego) -> bool:
    """Whether it is a vehicle that we have watched, just ahead and not leaving."""
    if track.last.detection.thing is not Thing.VEHICLE or track.seconds < 0.9 or track.last.distance > _CLOSE:
        return False
    return _obstructs(track, ego) and track.trend is not Trend.RECEDING and not _is_crossing(track, ego)


def _is_crossing(track: Track, ego: Ego) -> bool:
    """Whether a vehicle shows us its side or moves across our way."""
    width, height = ego.extent(track.last.detection.box)
    if track.seconds < 0.35:
        return width > 1.6 * height
    sideways = abs(track.sideways_speed(ego))
    if width > 2.0 * height:  # so is a car just ahead, when our bonnet hides its lower half
        return width < 0.2 or sideways > 1.0
    return sideways > 2.5 + 0.1 * ego.speed


def _judge_vehicle(track: Track, ego: Ego) -> Kind | None:
    last, paced = track.last, _keeps_pace(track, ego)
    crossing = _is_crossing(track, ego)
    # Nothing can be told in a standing queue, nor so far away that boxes stop shrinking.
    # A car that is leaving the view is cut off, so its box stops growing too.
    whole = abs(last.right) < 0.3 * last.distance
    if track.seconds > 0.9 and (paced or ego.speed - ego.slower > 2) and last.distance < 35 and whole:
        track.driven = min(3.0, max(0.0, track.driven + track.step * (1 if paced and not crossing else -0.5)))
    # While we drive on, a car ahead that we are catching up is far more often parked beside a bend.
    likely = _halting(ego) or paced or track.drives
    held = bool(track.in_path and likely)
    doubt = 0.0 if paced or track.drives else 0.35 * abs(ego.path(last.distance))
    track.in_path = abs(_off_path(track, ego)) + doubt < _LANE[held] and last.distance < _reach(ego, held)
    oncoming = track.closing_speed > 1.6 * ego.speed + 3
    # Around the vanishing point the detector imagines vehicles, though never with a high score.
    sure = last.detection.score > 0.9 or (held and last.distance < 25)
    return Kind.LEAD_VEHICLE if track.in_path and likely and sure and not (crossing or oncoming) else None


def _on_the_ground(person: Box, vehicles: Sequence[Detection], ego: Ego) -> bool:
    """Not a driver behind glass, nor a figure on a poster or a balcony."""
    height = size(person)[1]
    seated = any(
        inside(person, v.box) > 0.9 and v.box.bottom - person.bottom > 0.5 * height for v in vehicles
    )
    return not seated and person.bottom > ego.horizon - 0.1


def _mount(person: Box, wheels: Sequence[Detection]) -> Detection | None:
    """What a person sits on: it is under their middle, and reaches at least as low as they do."""
    (x, y), height = centre(person), size(person)[1]
    for found in wheels:
        box = found.box
        if (
            box.left < x < box.right
            and y - 0.4 * height < box.top < person.bottom < box.bottom + 0.15 * height
        ):
            return found
    return None


def _judge_person(track: Track, wheels: Sequence[Detection], ego: Ego) -> Kind | None:
    last, held = track.last, bool(track.in_path)
    mount = _mount(last.detection.box, wheels)
    # Nobody keeps ahead of a car on foot; this is a rider, even if we cannot make out the wheels.
    keeps_ahead = ego.speed > 3.5 and _keeps_pace(track, ego)
    off, sideways = _off_path(track, ego), track.sideways_speed(ego)
    # Any error in the vanishing point looks like sideways motion, in proportion to our speed.
    known = track.seconds > (0.9 if ego.speed > 3 else 0.35)
    crossing = known and abs(sideways) > 0.4 + 0.04 * ego.speed and abs(off) < _CROSSING
    on_foot = ego.speed < 3.5 or (known and track.closing_speed > 0.55 * ego.speed)
    # Wheels are often missed from behind, and often imagined under a walker. But whoever rides across our
    # way shows the whole length of them.
    if (
        crossing
        and on_foot
        and not (mount and ego.extent(mount.box)[0] > 0.7 * ego.extent(last.detection.box)[1])
    ):
        mount, gain = None, -2.0
    else:
        gain = mount.score if mount else 0.0 if keeps_ahead else -0.4
    track.mounted = min(2.0, max(0.0, track.mounted + gain * track.step))
    entering = crossing and off * sideways < 0 and abs(off) - 4 * abs(sideways) < _WALKWAY[0]
    leaving = crossing and held and ego.action is Action.STOPPED
    near = last.distance < min(_reach(ego, held), 40)
    track.in_path = near and (abs(off) < _WALKWAY[held] or entering or leaving)
    track.crossed = bool(track.in_path and (track.crossed or (crossing and on_foot)))
    if not track.in_path:
        return None
    if mount and mount.thing is Thing.MOTORCYCLE:
        return Kind.LEAD_VEHICLE if _halting(ego) or keeps_ahead else None
    if track.mounted > 0.35:
        return Kind.CYCLIST
    return Kind.PEDESTRIAN if on_foot and not mount else None


def _heavy_traffic(lead: Track | None, tracks: Sequence[Track], ego: Ego) -> Evidence | None:
    """We crawl close behind one vehicle, among others that are known not to be parked."""
    if lead is None or ego.speed > _QUEUE_SPEED or lead.last.distance > 15:
        return None
    others = [
        k for k in tracks if k is not lead and k.drives and k.last.distance < 30 and abs(k.last.right) < 8
    ]
    if len(others) < 2:
        return None
    found = [track.last.detection for track in (lead, *others)]
    left, top, right, bottom = zip(*(one.box for one in found), strict=True)
    box = Box(min(left), min(top), max(right), max(bottom))
    return Evidence(Kind.HEAVY_TRAFFIC, min(one.score for one in found), box)
