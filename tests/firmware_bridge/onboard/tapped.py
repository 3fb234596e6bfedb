"""A simulated flight whose links can be read and written."""

from firmware_bridge.mavlink.messages import COMPANION, Outbox, Parser, decode, mavlink
from hil.flight import Flight, Setup
from planner.guidance import patterns

GUIDE, STATION, STRANGER = (254, 190), (253, 190), (255, 190)


class Tapped(Flight):
    def __init__(self, guide=None, *, start_m=(0, 0, 0), **setup):
        setup = Setup(**setup)
        super().__init__(setup, guide or patterns.hover(setup.site, 6), start_m)
        self.sent_up, self.sent_down = self._tap(self.uplink), self._tap(self.to_ground)

    def _tap(self, wire):
        heard, parser, send = [], Parser(), wire.send

        def tapped(now_s, data):
            heard.extend((now_s, frame) for *_, frame in parser.frames(data))
            send(now_s, data)

        wire.send = tapped
        return heard

    def messages(self, heard, after_s=0):
        return [decode(frame) for time_s, frame in heard if time_s > after_s]

    def say(self, sender, message):
        outbox = Outbox(*sender)
        outbox.send(message)
        self.from_ground.send(self.time_s, outbox.take())

    def command(self, sender, command, *parameters, target=COMPANION):
        self.say(
            sender, mavlink.MAVLink_command_long_message(*target, command, 0, *parameters, *[0] * (7 - len(parameters)))
        )

    @property
    def states(self):
        return [transition.state for transition in self.companion.transitions]

    def is_up_for(self, seconds):
        return self.took_off_s is not None and self.time_s > self.took_off_s + seconds
