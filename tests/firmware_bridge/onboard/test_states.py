from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.onboard.reasons import Cause, Reason
from firmware_bridge.onboard.states import COMMANDING, IN_CHARGE, ON_GROUND, TABLE, Event, State, decide

ENDING = (State.CLEARING, State.DESCENDING, State.MOTOR_OUT, State.LANDING, State.PILOT)
DISARMING = {Event.DISARMED, Event.REBOOTED}


def after(state, events):
    transition = decide(0, state, dict.fromkeys(events, Cause(Reason.QUOTED, "why")))
    return transition.state if transition else state


@given(st.sampled_from(State), st.lists(st.sets(st.sampled_from(Event), max_size=4), max_size=30))
def test_the_three_rules_hold_for_any_order_of_events(state, history):
    for events in history:
        then = after(state, events)
        if not events & DISARMING:
            if Event.PILOT_TOOK_OVER in events or state is State.PILOT:
                assert then is State.PILOT
            if state in ENDING:
                assert then in ENDING and ENDING.index(then) >= ENDING.index(state)
        if Event.STATE_STALE in events:
            assert then not in COMMANDING
        if events & {Event.POSE_LOST, Event.POSE_STEP, Event.GUIDE_LOST, Event.BATTERY_LOW, Event.LAND_ASKED}:
            assert then is not State.FLYING
        if state not in IN_CHARGE and then in IN_CHARGE:
            assert (state, then) == (State.READY, State.ARMING) and Event.START_ASKED in events
        state = then


def test_every_row_is_reached_and_the_order_of_the_rows_is_that_of_the_events():
    for row in TABLE:
        assert all(after(state, {row.event}) is row.then for state in row.states)
    assert list(dict.fromkeys(row.event for row in TABLE)) == list(Event)


def test_every_state_leads_back_to_the_ground():
    safe = set(ON_GROUND)
    for _ in State:
        safe |= {state for row in TABLE if row.then in safe for state in row.states}
    assert safe == set(State)
