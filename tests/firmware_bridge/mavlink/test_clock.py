import numpy as np
import pytest

from firmware_bridge.mavlink._clock import ClockOffset


@pytest.mark.parametrize("drift", [-4e-4, 0, 4e-4])
def test_it_tells_how_long_a_message_was_held_up_although_the_clocks_drift(drift):
    random, clock = np.random.default_rng(1), ClockOffset()
    for count, sent_s in enumerate(np.arange(0, 600, 0.05)):
        held_s = random.exponential(0.05) if count % 10 else 0
        now_s, stamp_s = sent_s + 0.02 + held_s, 1234 + sent_s * (1 + drift)
        clock.update(now_s, stamp_s, 0.05)
        assert clock.late_s(now_s, stamp_s) == pytest.approx(held_s, abs=1e-3)
        assert clock.local_s(stamp_s) == pytest.approx(sent_s + 0.02, abs=1e-3)


def test_a_clock_that_starts_again_looks_late_until_the_reset():
    clock = ClockOffset()
    clock.update(100, 60, 0)
    clock.update(101, 0, 1)
    assert clock.late_s(101, 0) == pytest.approx(61, abs=1e-3)
    clock.reset()
    clock.update(102, 1, 1)
    assert clock.late_s(102, 1) == 0
