import pytest
from soundness.twins import TWINS, verdict


@pytest.mark.parametrize("name", TWINS)
def test_the_faulty_twin_is_not_proved(tmp_path, name):
    assert verdict(tmp_path, TWINS[name].faulty) == TWINS[name].verdict


@pytest.mark.parametrize("name", TWINS)
def test_the_safe_twin_is_proved(tmp_path, name):
    assert verdict(tmp_path, TWINS[name].safe) == "safe"
