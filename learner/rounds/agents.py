"""A closed loop that stops after each round, so that an agent can observe the devices and act on them."""

import heapq
import inspect
from collections.abc import Mapping
from typing import Any

from bridge.contract.report import Report
from learner.rounds.closed_loop import Ask, ProtocolLearner


class AgentLearner(ProtocolLearner):
    """The network reports a round as soon as it can, and the next round's events wait for that for as long as they can.

    So an action holds from the first moment of its round, unless messages of the round before are still on the air.
    """

    _prompt = True
    _done = 0

    def start(self, ask: Ask) -> None:
        """Go to the first moment, at which the devices that are there have started and have not ticked."""
        while not self._state.round:
            self._exchange(ask)
        events = self._state.events
        while events and events[0][0] == 0 and events[0][3] == "enter":
            self._dispatch(*heapq.heappop(events))
        self._handlers.finish()

    def play(self, ask: Ask, actions: Mapping[int, Any]) -> Report:
        """The next round. A device that is busy or absent acts once it can, on its latest action."""
        for number, action in actions.items():
            state = self.devices[number].state
            state.waiting = [each for each in state.waiting if each[0] != "act"]
            self._dispatch(self._moment, 0, number, "act", (action,), 0)
        while not (report := self._exchange(ask)):
            pass
        self._done = report.round
        while super()._is_due(self._moment):
            self._dispatch(*heapq.heappop(self._state.events))
        self._handlers.finish()
        return report

    def is_present(self, number: int) -> bool:
        return self.devices[number].state.present_until >= self._moment

    def observe(self, number: int) -> Any:
        return self._ask(number, "observe")

    def reward(self, number: int, gain: float) -> Any:
        """The protocol's own, which may take the default one as its argument, and is 0 for an absent device."""
        if not (own := getattr(self._protocols[number], "reward", None)):
            return gain
        if not self.is_present(number):
            return 0.0
        return self._ask(number, "reward", *[gain] * bool(inspect.signature(own).parameters))

    def close(self) -> None:
        """Its devices refer to it, so without this its models would wait for Python's rarest garbage collection."""
        self._handlers.abandon()
        vars(self).clear()

    @property
    def _moment(self) -> float:
        """The end of the last round, unless the network has had to go beyond a reaction time after it."""
        end, now = self._done * self.settings.schedule.period, self._state.now
        return float(end if end + self.settings.schedule.reaction >= now else now)

    def _ask(self, number: int, method: str, *arguments: Any) -> Any:
        device, answers = self.devices[number], []
        device.state.time = device.started_at = max(device.state.time, self._moment)
        device.window = ()
        self._handlers.start(lambda: answers.append(self._handle(device, method, arguments)))
        self._handlers.finish()
        return answers[0]

    def _is_due(self, before: float, reported: bool = False) -> bool:
        if not super()._is_due(before):
            return False
        at, schedule = self._state.events[0][0], self.settings.schedule
        can_wait = reported or at + schedule.reaction > self._state.now
        return bool(at < (self._done + 1) * schedule.period or not can_wait)
