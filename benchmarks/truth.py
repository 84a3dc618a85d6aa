"""How true the default model's captions are, on drives as they are and degraded.

    .venv/bin/python benchmarks/truth.py REAL SIMULATED

Each folder holds drives and a labels.json. Those in REAL get every degradation, and those in SIMULATED the
ones of their signals. It takes about ten minutes for 12 short clips and 20 simulator drives.
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

from degradations import OF_SIGNALS, OF_VIDEO
from tabulate import tabulate
from tqdm import tqdm

from drivecap_ros.api import caption_recording
from drivecap_ros.captioning.captioner import Captioner
from drivecap_ros.captioning.support import kinds_cited
from drivecap_ros.drive.types import Action
from drivecap_ros.sources.recording import Recording, open_recording
from drivecap_ros.training.scores.drives import read_labels, reason_outcomes
from drivecap_ros.training.scores.table import percent
from drivecap_ros.training.scores.truth import calibration, is_right, labelled

RATE = 2.0
AS_IS = "as they are"
SWAPPED = {Action.TURN_LEFT: Action.TURN_RIGHT, Action.TURN_RIGHT: Action.TURN_LEFT}
SHARES = {
    "with a\nreason": "captions with a reason",
    "name what\nis absent": "captions that name something absent",
    "with no\ngrace": "the same, with no grace",
}
COUNTS = {
    "reasons on\nnever list": "reasons on the never list",
    "stops name\ncause": "stops that name their cause",
    "slow-downs\nname cause": "slow-downs that name their cause",
    "reason, but\nno cause": "reasons for a stop with no visible cause",
    "steady\nspans": "spans with at most one change in 3 s",
}


def captions(captioner, path, degrade):
    with open_recording(path) as original:
        recording = Recording(path, original.duration, lambda _: degrade(original), ())
        return list(caption_recording(recording, captioner, RATE))


def unmirrored(caption):
    """Swapping the captions back is the same as mirroring the labels."""
    words = [{"left": "right", "right": "left"}.get(word, word) for word in caption.narration.split()]
    return replace(caption, action=SWAPPED.get(caption.action, caption.action), narration=" ".join(words))


def run(captioner, folder, degradations):
    """For each degradation, the labels and captions of each drive."""
    drives, results = read_labels(folder / "labels.json"), {}
    for name, degrade in tqdm({AS_IS: iter, **degradations}.items(), folder.name, disable=None):
        results[name] = [(labels, captions(captioner, path, degrade)) for path, labels in drives.items()]
    if "mirrored" in results:
        results["mirrored"] = [(labels, list(map(unmirrored, said))) for labels, said in results["mirrored"]]
    return results


def row(name, runs):
    outcomes = reason_outcomes(runs)
    right = {grace: [is_right(c.action, label) for c, label, _ in labelled(runs, grace)] for grace in (1, 0)}
    return {
        "": name,
        "captions": sum(len(said) for _, said in runs),
        "action\nright": percent(right[1]),
        "action,\nno grace": percent(right[0]),
        **{column: percent(outcomes[key]) for column, key in SHARES.items()},
        **{column: f"{sum(outcomes[key])} of {len(outcomes[key])}" for column, key in COUNTS.items()},
    }


def baseline(runs, reasoning):
    """The commonest labelled action, and one reason, all the time."""
    action = Counter(label for _, label, _ in labelled(runs)).most_common(1)[0][0]
    same = {"action": action, "narration": "", "reasoning": f"because {reasoning}"}
    constant = [(labels, [replace(caption, **same) for caption in said]) for labels, said in runs]
    return row(f"always {action}, {reasoning}", constant)


def mirror_agreement(results):
    pairs = [
        pair
        for (_, plain), (_, mirrored) in zip(results[AS_IS], results["mirrored"], strict=True)
        for pair in zip(plain, mirrored, strict=True)
    ]
    parts = {
        "action": lambda caption: caption.action,
        "action and cited evidence": lambda caption: (caption.action, kinds_cited(caption.reasoning)),
        "words": lambda caption: (caption.narration, caption.reasoning),
    }
    rows = [(name, sum(part(a) == part(b) for a, b in pairs), len(pairs)) for name, part in parts.items()]
    return tabulate(rows, ["Unchanged by a mirror, but for left and right", "count", "of"])


def report(title, results):
    degraded = [run for name, runs in results.items() if name != AS_IS for run in runs]
    rows = [row(name, runs) for name, runs in {**results, "all degraded": degraded}.items()]
    rows += [baseline(results[AS_IS], reasoning) for reasoning in ("the road is clear", "the light is red")]
    print(f"{title}, in % or counts\n{tabulate(rows, 'keys', floatfmt='.1f', missingval='-')}\n")
    if "mirrored" in results:
        print(mirror_agreement(results), end="\n\n")
    for name, runs in ((AS_IS, results[AS_IS]), ("degraded", degraded)):
        print(*calibration(f"{title}, {name}", runs), sep="\n\n", end="\n\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("real", type=Path)
    parser.add_argument("simulated", type=Path)
    args, captioner = parser.parse_args(), Captioner()
    report("Real clips", run(captioner, args.real, {**OF_VIDEO, **OF_SIGNALS}))
    report("Simulator drives", run(captioner, args.simulated, OF_SIGNALS))


if __name__ == "__main__":
    main()
