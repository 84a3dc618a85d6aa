"""The events of a drive. The car moves first, and each cause is then placed where it explains the motion."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .motion import Mover, Pose, corner_length, corner_reach
from .world import KERB, LANE, PARKING, STOP_LINE, Actor, Control, Drive, Junction, Phase

LEFT, RIGHT = 1, -1
WAITING_DISTANCE = STOP_LINE + 5.0  # from the camera to the junction's centre


class Director:
    """Appends events to a drive. Every event starts and ends with the car moving along its lane."""

    def __init__(self, rng: np.random.Generator, speed: float, firmness: float) -> None:
        self.rng = rng
        self.cruising_speed = speed
        self.firmness = firmness  # the driver's usual acceleration
        self.ego = Mover(Pose(0.0, -LANE, 0.0), speed)
        self.phases: list[Phase] = []
        self.actors: list[Actor] = []
        self.junctions: list[Junction] = []
        self.streets = [Pose(0.0, 0.0, 0.0)]
        self.zebras: list[Pose] = []
        self._first_turn = 0
        self._junction_ends_at = 0.0

    def drive(self, seed: int, duration: float) -> Drive:
        track = self.ego.track()
        return Drive(
            seed, duration, track, self.phases, self.actors, self.junctions, self.streets, self.zebras
        )

    def clear_road(self, seconds: float | None = None) -> None:
        self._phase("clear_road", "nothing in the way")
        self.ego.hold(seconds or self.rng.uniform(3.5, 5.0))

    def follow(self) -> None:
        self._regain_road()
        gap = self.rng.uniform(11.0, 16.0)
        lead = self._pull_out(gap) if self.ego.time else Mover(self.ego.pose.moved(gap), self.ego.speed)
        self._phase("lead_vehicle", "follows a car")
        self.ego.hold(self.rng.uniform(3.2, 4.0))
        self._lead_turns_off(lead)

    def stopped_car(self) -> None:
        self._approach()
        self._stop("lead_vehicle", "a car stands in our lane")
        lead = Mover(self.ego.pose.moved(self.rng.uniform(7.5, 10.0)))
        self.ego.hold(self.rng.uniform(3.0, 4.0))
        lead.hold(self.ego.time - 0.7)
        lead.change_speed(self.cruising_speed, self.firmness)
        self._pull_away("lead_vehicle", "the car ahead moves off")
        self._lead_turns_off(lead)

    def pedestrian(self) -> None:
        self._approach(needs_room=False)
        self._stop("pedestrian", "a pedestrian crosses")
        crossing = self.ego.pose.moved(self.rng.uniform(7.0, 9.0), LANE)
        if self.rng.random() < 0.6:
            self.zebras.append(crossing)
        side, pace = self.rng.choice([LEFT, RIGHT]), self.rng.uniform(0.8, 1.0)
        kerbside, to_our_lane = KERB + 1.0, KERB + 1.0 + side * LANE
        # Timed to be in front of us just after we stop; an early event finds them already on their way.
        sets_off = self.ego.time + 1.0 - to_our_lane / pace
        head_start = max(-sets_off, 0.0) * pace
        walker = Mover(crossing.moved(0, side * (kerbside - head_start), -side * np.pi / 2))
        walker.hold(sets_off - 0.5)
        walker.change_speed(pace, 2.0)
        walker.hold_until(2 * kerbside - head_start)
        walker.change_speed(0.0, 2.0)
        self.actors.append(Actor("person", walker.track(), in_our_way=True))
        self.ego.hold(1.0 + 2.3 / pace)
        self._pull_away("clear_road", "the pedestrian has passed")

    def red_light(self, via_yellow: bool | None = None, turn: int | None = None) -> None:
        if via_yellow is None:
            via_yellow = self.rng.random() < 0.4
        if turn is None:
            turn = self._allowed(self.rng.choice([LEFT, RIGHT])) if self.rng.random() < 0.3 else 0
        self._approach()
        # A red light in the distance would make an earlier stop ambiguous, so after one it changes late.
        stopped_before = (self.ego.track().speed == 0).any()
        red_at = self.ego.time - 0.2 if stopped_before else -1.0
        if via_yellow:
            red_at = self.ego.time + 1.8
            self._stop("yellow_light", "the light turns yellow")
            self.phases.append(Phase(red_at, "red_light", "the light is red"))
        else:
            self._stop("red_light", "the light is red")
        junction = self._junction(WAITING_DISTANCE, "light")
        self.ego.hold(self.rng.uniform(3.2, 4.2))
        junction.changes += [(red_at - 2.0, "yellow"), (red_at, "red"), (self.ego.time, "green")]
        self._phase(None, "the light has just turned green")
        self.ego.hold(0.4)
        self._leave_junction("green_light", "leaves on green", turn)

    def stop_sign(self) -> None:
        self._approach()
        self._stop("stop_sign", "a stop sign")
        self._junction(WAITING_DISTANCE + 2.5, "stop_sign")
        self.ego.hold(self.rng.uniform(2.2, 3.2))
        self._leave_junction("clear_road", "leaves the stop sign", turn=0)

    def unexplained_stop(self) -> None:
        self._approach()
        self._stop(None, "stops with no visible cause")
        self.ego.hold(self.rng.uniform(3.0, 4.0))
        self._pull_away("clear_road", "moves off again")
        # Keeps the next event's cause too far away to pass for the cause of this stop.
        self.clear_road(1.5)

    def wait_at_green(self) -> None:
        self._approach()
        self._stop(None, "waits although the light is green")
        self._junction(WAITING_DISTANCE, "light")
        self.ego.hold(self.rng.uniform(3.0, 4.0))
        self._leave_junction("green_light", "leaves on green", turn=0)

    def green_light(self) -> None:
        self._regain_road()
        ahead = self.rng.uniform(30.0, 40.0)
        self._junction(ahead, "light")
        self._phase("green_light", "drives through on green; the side street has red")
        self.ego.hold_until(self.ego.distance + ahead - KERB)
        self.clear_road(2 * KERB / self.ego.speed)

    def turn(self, side: int) -> None:
        self._approach()
        self._phase(None, "slows for a turn")
        self.ego.change_speed(self.rng.uniform(4.0, 4.8), self.firmness)
        self._junction(WAITING_DISTANCE, None)
        self._corner(self._allowed(side), WAITING_DISTANCE)

    def _phase(self, cause: str | None, note: str) -> None:
        self.phases.append(Phase(self.ego.time, cause, note))

    def _regain_road(self, needs_room: bool = True) -> None:
        """Back up to speed and, if the next event lays a junction, far enough on for a block to fit."""
        if self.ego.speed < self.cruising_speed - 0.1:
            self._pull_away("clear_road", "speeds up after the turn")
        if needs_room and self.ego.distance < self._junction_ends_at:
            self.clear_road((self._junction_ends_at - self.ego.distance) / self.ego.speed)

    def _approach(self, needs_room: bool = True) -> None:
        self._regain_road(needs_room)
        self.clear_road(self.rng.uniform(0.8, 1.5) + (1.0 if self.ego.time == 0 else 0.0))

    def _stop(self, cause: str | None, note: str) -> None:
        self._phase(cause, note)
        self.ego.change_speed(0.0, min(self.firmness * self.rng.uniform(1.0, 1.25), 2.5))

    def _pull_away(self, cause: str, note: str) -> None:
        self._phase(cause, note)
        self.ego.change_speed(self.cruising_speed, self.firmness)

    def _junction(self, ahead: float, control: Control | None) -> Junction:
        self._junction_ends_at = self.ego.distance + ahead + KERB
        self.junctions.append(Junction(self.ego.pose.moved(ahead, LANE), control))
        return self.junctions[-1]

    def _leave_junction(self, cause: str, note: str, turn: int) -> None:
        if turn:
            self._phase(cause, note)
            self._corner(turn, WAITING_DISTANCE, from_rest=True)
        else:
            self._pull_away(cause, note)
            self._regain_road()

    def _allowed(self, side: int) -> int:
        """Turns alternate, so the route never meets a street that an earlier junction laid."""
        if not self._first_turn:
            return side
        return self._first_turn if len(self.streets) % 2 else -self._first_turn

    def _corner(self, side: int, to_centre: float, from_rest: bool = False) -> None:
        self._first_turn = self._first_turn or side
        self.junctions[-1].we_turn = True
        # A wide corner starts early: it would cut the right kerb, or leave no time to pull away first.
        radius = self.rng.uniform(8.0, 9.0) if side == RIGHT or from_rest else self.rng.uniform(9.0, 14.0)
        start = self.ego.distance + to_centre + side * LANE - corner_reach(radius)
        self.ego.bend(start, side * np.pi / 2, corner_length(radius))
        if from_rest:
            self.ego.change_speed(4.6, 1.3)
        self.ego.hold_until(start)
        track = self.ego.track()
        steers_at = self.ego.time - max(self.ego.distance - start, 0.0) / track.speed[-100:].mean()
        self.phases.append(Phase(steers_at, None, "turns at the junction"))
        self.ego.hold_until(start + corner_length(radius) + 0.1)
        self.streets.append(self.junctions[-1].centre.moved(turn=side * np.pi / 2))

    def _pull_out(self, gap: float) -> Mover:
        """A parked car that joins our lane and ends up `gap` ahead, so that none appears from nowhere."""
        seconds = self.ego.speed / 2.0 + 0.5
        lead = Mover(self.ego.pose.moved(gap + self.ego.speed * seconds / 2, LANE - PARKING))
        lead.hold(self.ego.time)
        swerve = (PARKING - LANE) / 7.0
        lead.bend(0.0, swerve, 7.0)
        lead.bend(7.0, -swerve, 7.0)
        lead.change_speed(self.ego.speed, 2.0)
        self._phase(None, "a parked car pulls out ahead")
        self.ego.hold(seconds)
        return lead

    def _lead_turns_off(self, lead: Mover) -> None:
        lead.hold(self.ego.time - lead.time)
        radius = 9.0
        gap = np.hypot(lead.pose.x - self.ego.pose.x, lead.pose.y - self.ego.pose.y)
        to_centre = gap + corner_reach(radius) + LANE
        self._junction(to_centre, None)
        lead.bend(lead.distance, -np.pi / 2, corner_length(radius))
        lead.hold(30.0)
        self.actors.append(Actor("car", lead.track(), in_our_way=True))
        self.ego.hold(7.0 / self.ego.speed)
        self._phase("clear_road", "the car ahead turns off")
        self.ego.hold(max(to_centre - 20.0, 6.0) / self.ego.speed)


EVENTS: dict[str, Callable[[Director], None]] = {
    "stopped_car": Director.stopped_car,
    "pedestrian": Director.pedestrian,
    "red_light": Director.red_light,
    "stop_sign": Director.stop_sign,
    "unexplained_stop": Director.unexplained_stop,
    "wait_at_green": Director.wait_at_green,
    "follow": Director.follow,
    "green_light": Director.green_light,
    "clear_road": Director.clear_road,
    "turn_left": lambda director: director.turn(LEFT),
    "turn_right": lambda director: director.turn(RIGHT),
}
