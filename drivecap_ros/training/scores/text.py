"""The COCO caption metrics, as the papers report them."""

from __future__ import annotations

import shutil
from collections.abc import Sequence

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.drive.extras import require


class TextScorer:
    """Scores sentences against one reference each, times 100. METEOR's Java process is slow to start,
    so one scorer serves many calls.
    """

    def __init__(self) -> None:
        require("pycocoevalcap")
        if not shutil.which("java"):
            raise DrivecapError("caption metrics need Java; run: apt install default-jre-headless")
        from pycocoevalcap.meteor.meteor import Meteor

        self._meteor = Meteor()

    def __call__(self, sentences: Sequence[str], references: Sequence[str]) -> dict[str, float]:
        from pycocoevalcap.bleu.bleu import Bleu
        from pycocoevalcap.cider.cider import Cider
        from pycocoevalcap.rouge.rouge import Rouge
        from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

        texts = {
            index: [{"caption": " ".join(text.split())}]
            for index, text in enumerate([*references, *sentences])
        }
        tokens = PTBTokenizer().tokenize(texts)
        truth = {index: tokens[index] for index in range(len(references))}
        said = {index: tokens[index + len(references)] for index in truth}
        scores = {
            "BLEU-4": Bleu(4).compute_score(truth, said, verbose=0)[0][3],
            "METEOR": self._meteor.compute_score(truth, said)[0],
            "ROUGE-L": Rouge().compute_score(truth, said)[0],
            "CIDEr": Cider().compute_score(truth, said)[0],
        }
        return {name: 100 * float(score) for name, score in scores.items()}
