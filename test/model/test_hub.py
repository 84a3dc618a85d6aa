import pytest
from huggingface_hub import constants

from drivecap_ros.model.hub import bound_timeout


@pytest.mark.parametrize(("given", "used"), [(10, 10), (1_500_000_000, 86_400)])
def test_only_a_timeout_that_would_overflow_is_shortened(monkeypatch, given, used):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", given)
    bound_timeout()
    assert used == constants.HF_HUB_ETAG_TIMEOUT
