"""Choosing from a select box or a menu in the browser."""

from contextlib import suppress

from playwright.sync_api import TimeoutError as BrowserTimeoutError
from playwright.sync_api import expect

ATTEMPTS = 12


def reveal(opener, entry):
    """Open a list until `entry` shows. On a busy machine, a late scroll or redraw closes the list again."""
    page = opener.page
    for _ in range(ATTEMPTS):
        expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
        opener.scroll_into_view_if_needed()
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        opener.click()
        with suppress(BrowserTimeoutError):
            entry.click(trial=True, timeout=5_000)
            return entry
        if page.locator("[role=listbox], [role=menu]").count():
            page.keyboard.press("Escape")
    raise AssertionError(f"{entry} never appeared")


def option(page, label, name, exact=True):
    """An option of the select box `label`, once that is open."""
    opener = page.get_by_role("combobox", name=label)
    return reveal(opener, page.get_by_role("option", name=name, exact=exact))


def menu_item(page, label, name):
    """An item of the first menu that is called `label`, once that is open."""
    return reveal(page.get_by_role("button", name=label).first, page.get_by_role("menuitem", name=name))
