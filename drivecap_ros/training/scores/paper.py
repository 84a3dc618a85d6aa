"""ADAPT's published scores (Jin et al., ICRA 2023, tables III and VII). None of them was measured here."""

NAME = "ADAPT's paper, on BDD-X video"
SENTENCES: dict[str, dict[str, float | None]] = {
    "narration": {"BLEU-4": 34.6, "METEOR": 30.6, "ROUGE-L": 62.8, "CIDEr": 247.5},
    "reasoning": {"BLEU-4": 11.4, "METEOR": 15.2, "ROUGE-L": 32.0, "CIDEr": 102.6},
}
SIGNALS = {
    "speed": [2.5, 11.1, 28.1, 45.3, 94.3, 99.5],
    "course": [6.4, 62.2, 85.5, 89.9, 97.2, 98.8],
}
"""RMSE and the five tolerant accuracies, over 32 frames."""
