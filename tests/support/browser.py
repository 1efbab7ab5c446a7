"""Chromium, logged in to Label Studio."""

import base64
import shutil
from contextlib import contextmanager

import cv2
import numpy as np
from playwright.sync_api import sync_playwright

from fewframes_studio.demo.label_studio import USER
from tests.support.studio import PASSWORD

_NO_OTHER_HOSTS = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def new_page():
    with sync_playwright() as playwright:
        flags = [_NO_OTHER_HOSTS, "--disable-gpu", "--disable-quic", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(30_000)
        yield page
        browser.close()


@contextmanager
def logged_in_page(url, password=PASSWORD):
    with new_page() as page:
        yield log_in_to_studio(page, url, USER, password)


def log_in_to_studio(page, url, email, password=PASSWORD):
    page.goto(f"{url}/user/login/")
    page.fill("#email", email)
    page.fill("#password", password)
    page.press("#password", "Enter")
    page.wait_for_url(lambda address: "/user/login" not in address)
    return page


def label_all_tasks(page, url, project):
    page.goto(f"{url}/projects/{project['id']}/data")
    page.get_by_role("button", name="Label All Tasks").click()
    page.get_by_role("button", name="Submit").first.wait_for()


def seek(page, number):
    """Type a frame number into the video editor's counter."""
    page.locator(".lsf-frames-control").click()
    page.locator(".lsf-frames-control input").fill(str(number))
    page.keyboard.press("Enter")
    _wait_for_picture(page)


def seek_to_end(page):
    """Typing the last number lands one short."""
    page.keyboard.down("Shift")
    page.get_by_label("Skip to end").click()
    page.keyboard.up("Shift")
    _wait_for_picture(page)


def _wait_for_picture(page):
    page.wait_for_function("document.querySelector('.lsf-video-canvas video, video')?.seeking !== true")
    page.wait_for_timeout(500)


def shown_number(page):
    return int(page.locator(".lsf-frames-control").inner_text().split()[0])


def shown_picture(page):
    """What the video editor displays, without its boxes, and where on the page that is."""
    canvas = page.locator(".lsf-video-canvas canvas")
    pixels = _pixels_of(canvas)
    left, top, width, height = cv2.boundingRect(pixels[..., 3])
    origin = canvas.bounding_box()
    area = {"x": origin["x"] + left, "y": origin["y"] + top, "width": width, "height": height}
    return pixels[top : top + height, left : left + width, 2::-1], area


def shown_boxes(page, area):
    """For each layer of the video editor that has any, the outline of its drawings, as fractions of `area`."""
    drawn = []
    for canvas in page.locator(".konvajs-content canvas").all():
        left, top, width, height = cv2.boundingRect(_pixels_of(canvas)[..., 3])
        if width:
            origin = canvas.bounding_box()
            left, top = left + origin["x"] - area["x"], top + origin["y"] - area["y"]
            drawn.append(np.array([left, top, left + width, top + height]) / ([area["width"], area["height"]] * 2))
    return drawn


def _pixels_of(canvas):
    png = base64.b64decode(canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2])
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)
