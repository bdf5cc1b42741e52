"""Drives a stock Firefox through its Marionette protocol, with the methods of a Playwright page that tests use.

Playwright sends WebDriver BiDi commands that Debian's Firefox ESR does not implement, and Debian has no geckodriver.
"""

import json
import socket
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

TIMEOUT_SECONDS = 120
PREFERENCES = {
    "marionette.port": 0,  # Firefox chooses a free port, and writes it to MarionetteActivePort in the profile
    "network.dns.disabled": True,
    "focusmanager.testmode": True,  # a headless window gets focus events
    "general.smoothScroll": False,
}
KEY_CODES = {
    "Backspace": "\ue003",
    "Enter": "\ue007",
    "Control": "\ue009",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowUp": "\ue013",
    "ArrowRight": "\ue014",
    "ArrowDown": "\ue015",
}


class FirefoxTab:
    def __init__(self, stream):
        self.stream = stream
        self.keyboard = SimpleNamespace(press=self._press_keys)
        self.mouse = SimpleNamespace(click=self._click)
        self._read_message()  # the server's greeting
        self._send_command("WebDriver:NewSession")

    def goto(self, url):
        self._send_command("WebDriver:Navigate", url=url)

    def reload(self):
        self._send_command("WebDriver:Refresh")

    def set_viewport_size(self, size):
        border_width, border_height = self.evaluate("[outerWidth - innerWidth, outerHeight - innerHeight]")
        width, height = size["width"] + border_width, size["height"] + border_height
        self._send_command("WebDriver:SetWindowRect", width=width, height=height)

    def evaluate(self, source, argument=None):
        script = (
            f"const value = ({source}); return typeof value === 'function' ? value(arguments[0]) : value;"
        )
        return self._send_command("WebDriver:ExecuteScript", script=script, args=[argument])["value"]

    def eval_on_selector(self, selector, source):
        return self.evaluate(f"selector => ({source})(document.querySelector(selector))", selector)

    def eval_on_selector_all(self, selector, source):
        return self.evaluate(f"selector => ({source})([...document.querySelectorAll(selector)])", selector)

    def _press_keys(self, combination):
        names = [combination] if len(combination) == 1 else combination.split("+")
        codes = [KEY_CODES.get(name, name) for name in names]
        actions = [{"type": "keyDown", "value": code} for code in codes]
        self._perform_actions("key", actions + [{"type": "keyUp", "value": code} for code in reversed(codes)])

    def _click(self, x, y, click_count=1):
        click = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        self._perform_actions(
            "pointer", [{"type": "pointerMove", "x": round(x), "y": round(y)}, *click * click_count]
        )

    def _perform_actions(self, device, actions):
        self._send_command(
            "WebDriver:PerformActions", actions=[{"type": device, "id": device, "actions": actions}]
        )

    def _send_command(self, command, **parameters):
        """A message is its length in bytes, a colon and JSON. Commands are sequential, so they share the id 0."""
        body = json.dumps([0, 0, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(body), body))
        self.stream.flush()
        _, _, error, result = self._read_message()
        if error:
            raise RuntimeError(f"{command} failed: {error['error']}: {error['message']}")
        return result

    def _read_message(self):
        digits = b""
        while (byte := self.stream.read(1)) != b":":
            if not byte:
                raise ConnectionError("Firefox closed the Marionette connection")
            digits += byte
        return json.loads(self.stream.read(int(digits)))


@contextmanager
def launch_firefox(executable_path, profile_directory):
    """Yield the tab of a headless Firefox that uses the empty `profile_directory`."""
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items()]
    (profile_directory / "user.js").write_text("".join(lines))
    command = [executable_path, "--headless", "--marionette", "--no-remote", "--profile", profile_directory]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = _wait_for_port(process, profile_directory / "MarionetteActivePort")
            with (
                socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS) as connection,
                connection.makefile("rwb") as stream,
            ):
                yield FirefoxTab(stream)
        finally:
            process.terminate()


def _wait_for_port(process, port_file):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (port_file.exists() and (text := port_file.read_text())):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"Firefox did not write {port_file}; its exit code is {process.returncode}")
        time.sleep(0.05)
    return int(text)
