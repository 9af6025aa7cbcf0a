"""What a bridge sends under one request's tag: questions, the reply, and then the questions of spawned work."""

import logging
import threading
from typing import Any

import msgpack

from emulua import services
from emulua.errors import ProtocolError
from emulua.link import wire
from emulua.link.messages import Question, validate
from emulua.link.tickets import Lease
from emulua.link.trace import trace
from emulua.link.transport import Link

# A bridge hangs up on a packet of over 64 MiB.
_MOST_ANSWER_BYTES = 63 * 1024 * 1024
# While calls follow each other closely, they answer the questions, and the listener stays out of their way.
_AFTER_CALL_SECONDS = 0.02
# A question wakes the listener; this only stands behind a lost event.
_LOOK_SECONDS = 0.5

_log = logging.getLogger(__name__)


class Dialogue:
    def __init__(self, link: Link, tag: str) -> None:
        self.link, self._tag, self._part = link, tag, 1
        self._replied = False

    def receive(self, timeout: float) -> dict[str, Any] | None:
        """The next message, if it comes in time. A question has been answered by then."""
        message = self.link.receive(self._tag, self._part, timeout)
        if message is None:
            return None
        trace("received", message)
        self._part += 1
        if message.get("type") == "question":
            question = validate(Question, message)
            answer = {"type": "answer", "tag": self._tag, "id": question.id} | _answer(question)
            self.link.post(wire.encode(answer))
            trace("sent", answer)
        else:
            self._replied = True
        return message

    def end(self) -> None:
        self.link.forget(self._replied)


def _answer(question: Question) -> dict[str, Any]:
    """Arguments and values are encoded apart from their packets, so that no fault in them can end the link."""
    try:
        (arguments,) = msgpack.unpackb(question.arguments, strict_map_key=False)
        value = msgpack.packb(services.call(question.service, arguments or {}))
    except services.ServiceError as error:
        problem = str(error)
    except (ValueError, TypeError, OverflowError) as error:
        _log.exception("cannot decode or encode for the %s service", question.service)
        problem = f"the {question.service} service failed: {error!r}"
    else:
        if len(value) <= _MOST_ANSWER_BYTES:
            return {"value": value}
        problem = f"the {question.service} service's answer of {len(value)} bytes is too large to send"
    _log.debug("the %s service refused: %s", question.service, problem)
    return {"error": problem.encode(errors="backslashreplace")}


class Listener:
    """Carries the last call's dialogue on until the next call, for spawned work. It sleeps on the link."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._dialogue: Dialogue | None = None
        #: Held to use the link, but not to sleep on it, so that a call never waits for a sleep.
        self._using = threading.Lock()
        self._wanted, self._closed = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, dialogue: Dialogue) -> None:
        self._dialogue = dialogue
        self._wanted.set()
        if not self._thread:
            self._thread = threading.Thread(target=self._run, name="emulua listener", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Give the link back."""
        with self._using:
            dialogue, self._dialogue = self._dialogue, None
            if dialogue:
                self._wanted.clear()
                dialogue.end()

    def close(self) -> None:
        self.stop()
        self._closed.set()
        self._wanted.set()

    def _run(self) -> None:
        while self._wanted.wait():
            dialogue = self._dialogue
            if self._closed.wait(_AFTER_CALL_SECONDS):
                return
            try:
                while dialogue and self._serve(dialogue):
                    dialogue.link.wait(_LOOK_SECONDS)
            except (OSError, ValueError, ProtocolError) as error:  # The next call finds that out for itself.
                _log.info("stopped listening between calls: %r", error)
                with self._using:
                    if dialogue is self._dialogue:
                        self._wanted.clear()
                        self._lease.listening = False

    def _serve(self, dialogue: Dialogue) -> bool:
        """Answer what has come. False once a call has taken the link back."""
        while True:
            with self._using:
                if dialogue is not self._dialogue:
                    return False
                if dialogue.receive(0) is None:
                    return True
