from drivecap_ros.captioning.decoding import Sentence
from drivecap_ros.captioning.steadiness import SteadyText
from drivecap_ros.captioning.support import Situation, motion_facts
from drivecap_ros.drive.types import Action, Evidence, Kind

RED, QUEUE = "because the light is red", "because traffic is stopped"


def reasons(*seen_each_second):
    text, said = SteadyText(), []
    for t, kinds in enumerate(seen_each_second):
        situation = Situation(
            Action.STOPPED, motion_facts(Action.STOPPED), tuple(Evidence(k, 1) for k in kinds)
        )
        best = next((reason for reason in (RED, QUEUE) if situation.supports_reasoning(reason)), "")
        text.update(t, situation, lambda: Sentence("the car is stopped"), lambda _, best=best: Sentence(best))
        said.append(text.reasoning.text)
    return said


def test_a_better_reason_waits_its_turn():
    both = [Kind.LEAD_VEHICLE, Kind.RED_LIGHT]
    assert reasons([Kind.LEAD_VEHICLE], both, both, both) == [QUEUE, QUEUE, QUEUE, RED]


def test_a_reason_that_is_no_longer_true_goes_at_once():
    assert reasons([Kind.RED_LIGHT], [Kind.GREEN_LIGHT]) == [RED, ""]


def test_the_first_reason_for_an_action_does_not_wait():
    assert reasons([], [Kind.RED_LIGHT]) == ["", RED]


def test_flickering_evidence_does_not_make_flickering_text():
    assert reasons([Kind.RED_LIGHT], [], [Kind.RED_LIGHT], [], [Kind.RED_LIGHT]) == [RED, "", "", "", RED]
