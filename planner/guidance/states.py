"""The guide's state machine. An event that a state does not list leaves it as it is."""

from enum import Enum, auto


class GuideState(Enum):
    SETTLING = auto()  # waits for the vehicle to follow and be at rest, to start the reference where it is
    SETTLING_TO_REPLAN = auto()  # the same, with a course that is out of date
    TRACKING = auto()  # the reference runs along the course, or waits on it for the followers
    REPLANNING = auto()  # the reference brakes on the old course until a new one is joined on
    HOVERING = auto()  # holds the vehicle over the end of the course, where it lands
    FINISHED = auto()  # no longer holds it


class GuideEvent(Enum):
    COURSE_READY = auto()
    COURSE_OUTDATED = auto()  # the map has changed, or the part laid so far is running out
    NOT_FOLLOWING = auto()  # the companion ignores the setpoints, or the position is not finite
    STRAYED = auto()
    END_REACHED = auto()


TRANSITIONS: dict[GuideState, dict[GuideEvent, GuideState]] = {
    GuideState.SETTLING: {
        GuideEvent.COURSE_READY: GuideState.TRACKING,
        GuideEvent.COURSE_OUTDATED: GuideState.SETTLING_TO_REPLAN,
    },
    GuideState.SETTLING_TO_REPLAN: {GuideEvent.COURSE_READY: GuideState.TRACKING},
    GuideState.TRACKING: {
        GuideEvent.COURSE_OUTDATED: GuideState.REPLANNING,
        GuideEvent.NOT_FOLLOWING: GuideState.SETTLING,
        GuideEvent.STRAYED: GuideState.SETTLING,
        GuideEvent.END_REACHED: GuideState.HOVERING,
    },
    GuideState.REPLANNING: {
        GuideEvent.COURSE_READY: GuideState.TRACKING,
        GuideEvent.NOT_FOLLOWING: GuideState.SETTLING_TO_REPLAN,
        GuideEvent.STRAYED: GuideState.SETTLING_TO_REPLAN,
    },
    GuideState.HOVERING: {GuideEvent.NOT_FOLLOWING: GuideState.FINISHED},
    GuideState.FINISHED: {},
}
