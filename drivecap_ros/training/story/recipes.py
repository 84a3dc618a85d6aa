"""Training configurations for the paper's two tasks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from drivecap_ros.drive.errors import DrivecapError
from drivecap_ros.training.recipe import Share
from drivecap_ros.training.story import activitynet, alfred
from drivecap_ros.training.story.episodes import Episode, subset
from drivecap_ros.training.story.footage import Features
from drivecap_ros.training.story.task import StoryRecipe, StoryTask


class _PaperRecipe(StoryRecipe):
    features: Features = Features()
    action_objects: bool = True
    """Whether there is an action-object predictor, given that there are labels."""
    subset: PositiveInt | None = None
    """How many of the training videos to take."""
    validation_share: Share = 0.05
    """Of those, held out to choose the weights. If that is no video, the training videos serve."""

    def _task(self, episodes: Sequence[Episode], labels: Sequence[str], **task: Any) -> StoryTask:
        kept = len(episodes) - int(self.validation_share * len(episodes))
        names = (*labels, *self.features.objects) if self.action_objects else ()
        task |= {"features": asdict(self.features), "subset": self.subset}
        return StoryTask(self, episodes[:kept], episodes[kept:] or episodes, names, task)


class AlfredRecipe(_PaperRecipe):
    corruption: Annotated[float, Field(ge=0, le=1)] = 0.1
    """Of the action trace, where that stands in for frames."""

    def task(self) -> StoryTask:
        everything = alfred.read_trajectories(self.data, "train")
        names, chosen = alfred.label_names(everything), subset(everything, self.subset)
        episodes = alfred.episodes_of(chosen, self.data, names, self.features, self.corruption)
        return self._task(episodes, names, name="alfred", names=names, corruption=self.corruption)


class ActivityNetRecipe(_PaperRecipe):
    batch_size: PositiveInt = 2

    def task(self) -> StoryTask:
        if not (self.features.arrays or self.features.encoder):
            raise DrivecapError("set features.arrays or features.encoder")
        episodes = activitynet.read_episodes(self.data, "train", self.features, self.subset)
        return self._task(episodes, (), name="activitynet")
