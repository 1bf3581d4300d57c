"""Tests the pages in a real Chromium.

Every test also fails on a script error or a Content Security Policy violation.
"""

import asyncio
from contextlib import suppress

import pytest
from playwright.async_api import async_playwright, expect

from lab.programs import find_chromium
from ruleout.messages import Disprove, Observe
from ruleout_agents.workers.handlers import AgentHandler
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from tests.support.incident_builder import IncidentBuilder
from tests.support.markup import MARKUP, write_markup_incident
from tests.support.steering import PASSWORD, build_rates_logs, wait_until_idle, write_uninstrumented_incident

pytestmark = pytest.mark.heavy

TIMEOUT_MS = 120_000
PHONE_VIEWPORT = {"width": 375, "height": 667}


@pytest.fixture(scope="module")
def browser_path():
    return find_chromium()


@pytest.fixture
def task_gates(monkeypatch):
    """Return a mapping from task type to the event that such tasks wait for.

    Of the analysts, only the network analyst waits.
    """
    events, handle = {}, AgentHandler.handle_task

    async def handle_when_released(self, task):
        if type(task) in events and getattr(task, "analyst", "network") == "network":
            await events[type(task)].wait()
        return await handle(self, task)

    monkeypatch.setattr(AgentHandler, "handle_task", handle_when_released)
    return events


@pytest.fixture
async def gateway(start_gateway, task_gates):
    return await start_gateway(deadlines=dict.fromkeys(("observe", "orient", "decide", "disprove", "conclude"), 900))


@pytest.fixture
async def page(gateway, browser_path):
    expect.set_options(timeout=TIMEOUT_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=browser_path, timeout=TIMEOUT_MS)
        page, errors = await browser.new_page(), []
        page.set_default_timeout(TIMEOUT_MS)
        page.on("pageerror", errors.append)
        page.on("dialog", errors.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        await page.goto(f"{gateway.url}/investigations")
        await page.get_by_label("Token").fill(gateway.token)
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("heading", name="Incidents", exact=True)).to_be_visible()
        yield page
        await browser.close()
    assert errors == []


class TcpProxy:
    """Forwards the browser's connections to the server until `disconnect` is called."""

    def __init__(self, port):
        self.port, self.is_connected, self._writers = port, True, []

    async def handle_connection(self, reader, writer):
        if self.is_connected:
            upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", self.port)
            self._writers += [writer, upstream_writer]
            await asyncio.gather(self._copy_stream(reader, upstream_writer), self._copy_stream(upstream_reader, writer))
        writer.close()

    async def _copy_stream(self, reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    def disconnect(self):
        self.is_connected = False
        for writer in self._writers:
            writer.transport.abort()


@pytest.fixture
async def proxy(gateway):
    proxy = TcpProxy(gateway.http.base_url.port)
    async with await asyncio.start_server(proxy.handle_connection, "127.0.0.1", 0) as server:
        proxy.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield proxy
        proxy.disconnect()


def locate_verdict_heading(page):
    return page.locator(".verdict h2").first


async def test_live_page_shows_each_stage_and_preserves_input(gateway, page, upload_incident, cpu_incident, task_gates):
    task_gates |= {Observe: asyncio.Event(), Disprove: asyncio.Event()}
    await page.goto(f"{gateway.url}/investigations/{await upload_incident(cpu_incident, wait=False)}")
    stage, analysts = page.locator("[aria-current=step]"), page.locator("#progress .rows > li:not(.stacked)")
    await expect(analysts.filter(has_text="Infrastructure")).to_contain_text("CPU on index")
    await expect(analysts.filter(has_text="Network").first).to_contain_text("Working")
    await expect(stage).to_have_text("Observe")
    await page.get_by_text("Escalate", exact=True).first.click()
    await page.get_by_label("To", exact=True).press_sequentially("search-")

    task_gates[Observe].set()
    await expect(stage).to_have_text("Disprove")
    await expect(page.locator("#hypotheses li", has_text="CPU saturation on index")).to_contain_text("Testing")
    task_gates[Disprove].set()
    await expect(locate_verdict_heading(page)).to_have_text("index is starved of CPU")
    await expect(page.locator(".answer .chart")).to_contain_text("onset 10:00:00")
    await expect(page.locator(".graph g.cause")).to_contain_text("index")

    await page.keyboard.type("team")
    await page.keyboard.press("Enter")
    await expect(page.locator("#history")).to_contain_text("escalated to search-team")


async def test_guided_page_prompts_again_and_accepts_pasted_data(gateway, page, upload_incident, tmp_path):
    incident = write_uninstrumented_incident(tmp_path / "incident")
    await page.goto(f"{gateway.url}/investigations/{await upload_incident(incident, mode='guided')}")
    choices = page.locator(".choices label")

    await choices.filter(has_text="more traffic").click()
    await page.get_by_label("Why this one").fill("There is a sale on")
    await page.get_by_role("button", name="Test this one").click()
    await expect(page.locator(".hypothesis.ruled_out")).to_contain_text("more traffic")
    await expect(locate_verdict_heading(page)).to_have_text("Waiting for your choice")
    await expect(choices.filter(has_text="more traffic")).to_have_count(0)

    await page.locator("[value='dependency_down rates']").check()
    await page.get_by_role("button", name="Test this one").click()
    request = page.locator(".request[open]")
    await expect(request.locator("pre")).to_contain_text("kubectl --namespace=shop logs")
    await request.get_by_label("Paste what it printed").fill(build_rates_logs())
    await request.get_by_role("button", name="Add as evidence").click()

    await expect(page.locator(".answer.has-cause")).to_contain_text("OutOfMemoryError")
    await expect(page.locator("#evidence")).to_contain_text("pasted by admin")
    assert PASSWORD not in await page.content()
    await expect(page.locator("#history")).to_contain_text("There is a sale on")


async def test_page_reports_disconnect_preserves_input_and_resyncs(gateway, page, proxy, upload_incident, cpu_incident):
    investigation = await upload_incident(cpu_incident, mode="guided")
    address, choices = f"/investigations/{investigation}", page.locator(".choices label")
    await page.goto(proxy.url + address)
    choice_count = await choices.count()
    await choices.filter(has_text="index is starved of CPU").click()
    await page.get_by_label("Why this one").fill("It runs hot")

    proxy.disconnect()
    await expect(page.locator("#connection")).to_contain_text("connection is lost")
    await page.keyboard.press("Enter")
    await expect(page.locator("#choose .error-message")).to_contain_text("does not answer")
    await gateway.http.post(f"{address}/acts", data={"act": "choose", "cause": "traffic_surge web"})
    await wait_until_idle(gateway, investigation)
    await expect(choices).to_have_count(choice_count)

    proxy.is_connected = True
    await expect(choices).to_have_count(choice_count - 1)
    await expect(page.locator("#connection")).to_be_empty()
    await page.keyboard.press("Enter")
    await expect(locate_verdict_heading(page)).to_have_text("index is starved of CPU")
    await expect(page.locator("#history li", has_text="chose cpu_saturation on index")).to_contain_text("It runs hot")

    await gateway.http.post(f"{address}/acts", data={"act": "review", "decision": "accept"})
    await expect(page.locator(".user-conclusion")).to_have_text("Accepted by admin")


async def test_keyboard_navigation_reaches_incident_and_evidence(page, upload_incident, cpu_incident):
    await upload_incident(cpu_incident, title="Search is slow")
    await page.keyboard.press("/")
    await page.keyboard.type("is slow")
    async with page.expect_navigation():
        await page.keyboard.press("Enter")

    for target in (".listing a", ".answer .cite"):
        await page.locator(target).first.wait_for()
        for _ in range(30):
            await page.keyboard.press("Tab")
            if await page.locator(f"{target}:focus-visible").count():
                break
        await page.keyboard.press("Enter")

    await expect(page.locator(".evidence li:target")).to_be_in_viewport()
    await expect(page.locator(".evidence li:target")).to_contain_text("cpu_cores")


async def test_page_shows_answer_to_question_inline(gateway, page, upload_incident, cpu_incident):
    await page.goto(f"{gateway.url}/investigations/{await upload_incident(cpu_incident)}")
    await page.get_by_text("Ask a question").click()
    await page.get_by_label("Question", exact=True).fill("Why index?")
    await page.keyboard.press("Enter")
    await expect(page.locator("#reply .prose")).to_contain_text("index")


async def test_verdict_fits_phone_viewport_in_both_color_schemes(gateway, page, upload_incident):
    await page.set_viewport_size(PHONE_VIEWPORT)
    await page.goto(f"{gateway.url}/investigations/{await upload_incident(DEMO_DIRECTORY)}")
    backgrounds = set()
    for scheme in ("light", "dark"):
        await page.emulate_media(color_scheme=scheme)
        backgrounds.add(await page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
    for selector in (".verdict h2", ".confidence", ".answer .chart", ".chain", ".next"):
        await expect(page.locator(selector).first).to_be_in_viewport(ratio=1)
    assert len(backgrounds) == 2


async def test_pages_escape_markup_and_fit_long_names_in_viewport(gateway, page, upload_incident, tmp_path):
    long_name = "service" * 20
    markup_id = await upload_incident(write_markup_incident(tmp_path / "incident"))
    long_name_id = await upload_incident(
        IncidentBuilder((("web", long_name),), delays={long_name: 300}), title=long_name
    )
    await gateway.http.post(f"/investigations/{long_name_id}/acts", data={"act": "review", "decision": "accept"})
    report = tmp_path / "report.html"
    report.write_text((await gateway.http.get(f"/investigations/{markup_id}/download/html")).text)
    await page.set_viewport_size(PHONE_VIEWPORT)
    paths = (
        f"/investigations/{long_name_id}",
        "/investigations",
        "/lessons",
        "/track-record",
        f"/investigations/{markup_id}",
    )

    for address in (*(gateway.url + path for path in paths), report.as_uri()):
        await page.goto(address)
        assert await page.locator("html").evaluate("root => root.scrollWidth") == PHONE_VIEWPORT["width"], address
        assert await page.locator("img").count() == 0
    await expect(page.locator("h1")).to_contain_text(MARKUP[:60])
    await expect(page.locator(".answer")).to_have_css("border-radius", "12px")
