"""The service's page, in Chromium."""

import json

import pytest
from browser import CHROMIUM, new_browser
from fabric_service import PASSWORD, SESSIONS, wish
from processes import wait_until

HOSTILE = "<img src=x onerror=\"document.title='broken'\"><b>&amp;"


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_an_operator_logs_in_composes_drains_and_sees_it_happen(serve):
    service = serve()
    with new_browser() as page:

        def submit(form, **values):
            for selector, value in values.items():
                page.evaluate(
                    f"document.querySelector('{form} [{selector}]').value = {json.dumps(value)}"
                )
            page.evaluate(f"document.querySelector('{form}').requestSubmit()")

        def wait_for(selector, text):
            wait_until(lambda: text in "".join(page.each(selector)), f"{selector} shows {text}")

        page.open(service.url)
        submit("#login", **{"name=user": "admin", "name=password": "wrong"})
        wait_for("#message", "password is wrong")
        submit("#login", **{"name=password": PASSWORD})
        wait_for("#pools", "gpu")
        wait_until(lambda: page.evaluate("document.body.dataset.live"), "it follows events")
        submit("#compose", **{"name=name": HOSTILE, "data-kind=gpu": 99})
        wait_for("#message", "cannot grant 99 gpu")
        submit("#compose", **{"data-kind=gpu": 2})
        wait_for("#systems", HOSTILE)

        service.admin.compose(wish("other", {"Occupant": HOSTILE}, drive=1))
        service.command("drain", *service.admin.blocks("other"), "--no-wait")
        wait_for("#events", HOSTILE)
        wait_for("#blocks", HOSTILE)
        gpu = service.admin.blocks("system", "gpu")[0]
        page.each(
            "#blocks tr", f"e.cells[0].textContent === '{gpu}' && e.querySelector('button').click()"
        )
        wait_for("#events", f"block {gpu} is drained")
        service.command("fault", "fail", "sim-r2b-nic1")
        wait_for("#totals", "1failed blocks")
        assert (page.each("img, b"), page.evaluate("document.title")) == ([], "Perdure fabric")
        assert all(url.startswith((service.url, "data:")) for url in page.requests())

        page.open(service.url, width=400, scheme="dark")
        wait_for("#pools", "gpu")
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        page.evaluate("document.querySelector('#log-out').click()")
        wait_until(lambda: len(service.admin.members(SESSIONS)) == 1, "it has logged out")
