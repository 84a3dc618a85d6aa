"""The COCO caption metrics, as the papers report them."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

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

        tokens = _tokenised([*references, *sentences])
        truth = {index: [tokens[index]] for index in range(len(references))}
        said = {index: [tokens[index + len(references)]] for index in truth}
        scores = {
            "BLEU-4": Bleu(4).compute_score(truth, said, verbose=0)[0][3],
            "METEOR": self._meteor.compute_score(truth, said)[0],
            "ROUGE-L": Rouge().compute_score(truth, said)[0],
            "CIDEr": Cider().compute_score(truth, said)[0],
        }
        return {name: 100 * float(score) for name, score in scores.items()}


def _tokenised(texts: Sequence[str]) -> list[str]:
    """pycocoevalcap's own call of this program writes into its installation, which may be read-only."""
    from pycocoevalcap.tokenizer import ptbtokenizer as ptb

    jar = Path(ptb.__file__).with_name(ptb.STANFORD_CORENLP_3_4_1_JAR)
    java = subprocess.run(
        ["java", "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"],
        input="".join(" ".join(text.split()) + "\n" for text in texts),
        capture_output=True,
        encoding="utf-8",
    )
    if java.returncode:
        raise DrivecapError(f"Java could not split the sentences into words: {java.stderr or java.stdout}")
    lines = java.stdout.split("\n")[: len(texts)]
    return [" ".join(w for w in line.rstrip().split(" ") if w not in ptb.PUNCTUATIONS) for line in lines]
