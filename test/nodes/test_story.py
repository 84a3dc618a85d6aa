import math

import pytest

pytest.importorskip("rclpy")

import drivecap_ros.msg as msg
from drivecap_ros.srv import TellStory

from drivecap_ros.nodes.processes import stop


def test_the_service_tells_the_last_seconds_and_forgets_when_time_jumps(graph):
    publisher = graph.node.create_publisher(msg.DrivingCaption, "caption", 100)
    client = graph.node.create_client(TellStory, "story")
    process = graph.start("story", history=20)
    graph.wait(lambda: client.service_is_ready() and publisher.get_subscription_count())

    def ask(seconds):
        calls = []

        def call():  # an answer is lost if the node has not yet found the client
            calls.append(client.call_async(TellStory.Request(seconds=seconds)))

        return graph.wait(lambda: next((each.result() for each in calls if each.done()), None), call)

    def play(first, last, action, *kinds):
        evidence = [msg.Evidence(kind=kind, score=0.9) for kind in kinds]
        for half in range(2 * first + 1, 2 * last + 1):
            publisher.publish(
                msg.DrivingCaption(t=half / 2, action=action, speed=math.nan, evidence=evidence)
            )
        graph.wait(lambda: ask(0.0).t == last)

    early = ask(10.0)
    assert (early.success, early.message, early.text) == (False, "no caption has come yet", "")
    play(0, 6, "turn_right")
    play(6, 14, "moving")
    play(14, 24, "stopped", "red_light")
    play(24, 28, "turn_left")

    story = ask(10.0)
    assert story.success and [(s.start, s.end, s.chapter) for s in story.sentences] == [
        (18, 24, 1),
        (24, 28, 1),
    ]
    assert "red" in story.sentences[0].text and "left" in story.sentences[1].text
    assert story.text == " ".join(sentence.text for sentence in story.sentences)
    everything = ask(0.0)
    assert [s.end for s in everything.sentences] == [14, 24, 28] and ask(1e9).text == everything.text
    for wrong in -1.0, math.nan:
        assert "seconds must be 0 or more" in ask(wrong).message

    play(0, 3, "reversing")
    assert [(s.start, s.end, "back" in s.text) for s in ask(0.0).sentences] == [(0, 3, True)]
    assert stop(process) == 0
