"""The studio as a user meets it: started by its command, and worked in Chromium. The tests use this too."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
QUIET_BROWSER = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--mute-audio"]
LONGEST_WAIT_S = 240
expect.set_options(timeout=LONGEST_WAIT_S * 1000)


@contextmanager
def running_studio(*options: object, **popen: Any) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """Its process and its address."""
    command = [Path(sys.executable).with_name("make-dance"), "--web", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            address = process.stdout.readline().strip()
            if not address:
                raise RuntimeError("The studio did not start.")
            yield process, address
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET_BROWSER) as one,
    ):
        yield one


@dataclass
class Visitor:
    """Works whichever tab is showing."""

    page: Page

    def find(self, selector: str) -> Locator:
        return self.page.locator(selector).filter(visible=True)

    def field(self, label: str) -> Locator:
        return self.page.get_by_label(label).filter(visible=True)

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def note(self, subject: str) -> str:
        """Waits for there to be one."""
        expect(self.field(f"About the {subject}")).not_to_have_value("")
        return self.field(f"About the {subject}").input_value()

    def upload(self, subject: str, file: Path) -> str:
        """In place of any earlier one. Returns what the page says of it."""
        box = self.find(f".upload-{subject}")
        if box.get_by_label("Clear").count():
            box.get_by_label("Clear").click()
            expect(self.field(f"About the {subject}")).to_have_value("")
        box.locator("input[type=file]").set_input_files(file)
        return self.note(subject)

    def press(self, name: str) -> str:
        """Returns what the page says once it is ready again."""
        self.field("About the video").evaluate("note => note.value = ''")  # or the last one would be taken for it
        self.button(name).click()
        self.note("video")
        expect(self.button("Cancel")).to_be_disabled()
        return self.note("video")

    def download(self, name: str, folder: Path) -> Path:
        with self.page.expect_download() as started:
            self.page.get_by_text(f"\u2193 {name}").filter(visible=True).click()
        started.value.save_as(file := folder / started.value.suggested_filename)
        return file
