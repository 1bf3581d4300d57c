import re

from tests.support.incident_builder import IncidentBuilder
from tests.support.markup import MARKUP, MARKUP_COMPONENT, HtmlDocument, write_markup_incident


async def test_page_accepts_bearer_token_and_has_no_broken_links(gateway):
    investigation = await gateway.upload_demo()
    await gateway.wait_for_result(investigation)

    page = HtmlDocument((await gateway.http.get(f"/investigations/{investigation}")).raise_for_status().text)

    ids = page.get_attribute_values("id")
    assert "rates is slow on the network" in page.text
    assert len(ids) == len(set(ids))
    assert {"H1", "E1"} <= {href[1:] for href in page.get_attribute_values("href") if href.startswith("#")} <= set(ids)
    for address in {href for href in page.get_attribute_values("href") if href.startswith("/")}:
        assert (await gateway.http.get(address)).status_code == 200, address


async def test_list_page_supports_search_and_pagination(gateway, signed_in_client, upload_incident, cpu_incident):
    await upload_incident(cpu_incident, title="Search 100% slow")
    for number in range(3):
        response = await signed_in_client.submit_form("/investigations", title=f"Cart trouble {number}", service="cart")
        await gateway.wait_for_result(response.headers["location"].rpartition("/")[2])

    async def list_titles(query):
        page = await signed_in_client.get_page(f"/investigations?{query}")
        return re.findall(r"Search 100% slow|Cart trouble \d", page.text), page

    assert (await list_titles("text=0%25+SLOW&service=&status="))[0] == ["Search 100% slow"]
    assert "index CPU saturation" in (await list_titles("service=web"))[1].text
    assert "Nothing matches" in (await list_titles("status=failed"))[1].text
    first, page = await list_titles("service=cart&limit=2")
    second, _ = await list_titles(page.get_attribute_values("href")[-1].partition("?")[2])
    assert (first, second) == (["Cart trouble 2", "Cart trouble 1"], ["Cart trouble 0"])
    assert (await signed_in_client.http.get("/investigations?status=odd")).status_code == 400


async def test_all_pages_escape_markup(gateway, signed_in_client, upload_incident, tmp_path):
    investigation = await upload_incident(write_markup_incident(tmp_path / "incident"))
    address = f"/investigations/{investigation}"
    await signed_in_client.submit_form(f"{address}/acts", act="review", decision="accept", reason=MARKUP)
    await signed_in_client.submit_form(f"{address}/feedback", fix=MARKUP, missed_clues=MARKUP)
    answer = await signed_in_client.submit_form(f"{address}/questions", question=MARKUP)
    paths = (address, f"{address}/live", "/investigations", "/lessons", "/track-record", f"{address}/download/html")

    pages = [HtmlDocument(answer.raise_for_status().text)] + [await signed_in_client.get_page(path) for path in paths]

    for page in pages:
        assert page.active_elements == []
        assert "<script>alert(2)</script> **b** [l](http://x.test) {{7*7}}" in page.text
        assert "\x1b" not in page.text and "\u202e" not in page.text
    assert MARKUP_COMPONENT in pages[1].text


async def test_page_hides_and_rejects_forms_for_viewer(gateway, anonymous_client, upload_incident, cpu_incident):
    address = f"/investigations/{await upload_incident(cpu_incident)}"
    await anonymous_client.sign_in((await gateway.create_auth_headers("viewer"))["Authorization"].split()[1])

    assert (await anonymous_client.get_page(address)).get_attribute_values("action") == ["/sign-out"]
    assert (await anonymous_client.submit_form(f"{address}/acts", act="review", decision="accept")).status_code == 403


async def test_pages_hide_incidents_outside_token_scope(gateway, anonymous_client, upload_incident, cpu_incident):
    investigation = await upload_incident(cpu_incident)
    await anonymous_client.sign_in(
        (await gateway.create_auth_headers("responder", "billing"))["Authorization"].split()[1]
    )

    assert "No incidents yet" in (await anonymous_client.get_page("/investigations")).text
    for suffix in ("", "/live", "/download/html"):
        assert (await anonymous_client.http.get(f"/investigations/{investigation}{suffix}")).status_code == 404


async def test_live_stream_sends_latest_view_only_to_outdated_client(signed_in_client, upload_incident, cpu_incident):
    address = f"/investigations/{await upload_incident(cpu_incident)}"
    (version,) = (await signed_in_client.get_page(address)).get_attribute_values("data-version")

    streams = [(await signed_in_client.http.get(f"{address}/live?after={after}")).text for after in (2, version)]

    assert [re.findall(r"(?m)^event: (\w+)", stream) for stream in streams] == [["view", "rest"], ["rest"]]
    assert f'data-version="{version}"' in streams[0]


async def test_user_actions_appear_on_page_and_in_lessons(gateway, signed_in_client, upload_incident, cpu_incident):
    investigation = await upload_incident(cpu_incident)
    address = f"/investigations/{investigation}"
    for fields in (
        {"act": "confirm", "aspect": "where", "agreed": "false", "reason": ""},
        {"act": "escalate", "owner": "search-team"},
        {"act": "suggest", "component": "cart", "mechanism": "memory_pressure"},
        {"act": "review", "decision": "modify", "component": "search", "mechanism": "slow_code"},
    ):
        assert (await signed_in_client.submit_form(f"{address}/acts", **fields)).status_code == 303
        await gateway.wait_for_result(investigation)
    await signed_in_client.submit_form(f"{address}/feedback", fix="Added an index", fix_worked="true", overall="4")

    text = (await signed_in_client.get_page(address)).text
    assert "admin says the cause is slow code on search" in text
    assert "admin disputed the where" in text and "escalated to search-team" in text
    assert "search: slow code" in (await signed_in_client.get_page("/lessons")).text
    assert "0 of 1 right" in (await signed_in_client.get_page("/track-record")).text

    await signed_in_client.submit_form(f"/lessons/{investigation}", component="index", mechanism="disk_pressure")
    assert "index: disk pressure" in (await signed_in_client.get_page("/lessons")).text
    await signed_in_client.submit_form(f"/lessons/{investigation}/delete")
    assert "No lessons yet" in (await signed_in_client.get_page("/lessons")).text


async def test_form_shows_validation_error_for_invalid_field(signed_in_client, upload_incident, cpu_incident):
    response = await signed_in_client.submit_form(
        f"/investigations/{await upload_incident(cpu_incident)}/acts", act="widen", minutes="soon"
    )
    assert response.status_code == 400
    assert "minutes: Input should be a valid number" in HtmlDocument(response.text).text


async def test_page_shows_guidance_without_root_cause_or_data(gateway, signed_in_client, upload_incident):
    healthy_page = await signed_in_client.get_page(f"/investigations/{await upload_incident(IncidentBuilder())}")
    no_data_path = (await signed_in_client.submit_form("/investigations", title="Slow")).headers["location"]
    await gateway.wait_for_result(no_data_path.rpartition("/")[2])

    assert "No root cause found" in healthy_page.text and "The alert may be false" in healthy_page.text
    assert "There was no data to look at" in (await signed_in_client.get_page(no_data_path)).text


async def test_page_cancels_and_retries_waiting_investigation(signed_in_client, upload_incident, cpu_incident):
    address = f"/investigations/{await upload_incident(cpu_incident, mode='guided')}"
    await signed_in_client.submit_form(f"{address}/cancel")
    assert "No verdict Cancelled" in (await signed_in_client.get_page(address)).text
    assert (await signed_in_client.submit_form(f"{address}/retry")).headers["location"] not in (
        address,
        "/investigations",
    )


async def test_report_endpoint_returns_html_and_postmortem(gateway, upload_incident, cpu_incident):
    address = f"/v1/investigations/{await upload_incident(cpu_incident)}/report"
    page, draft = [
        await gateway.http.get(address, params={"format": report_format}) for report_format in ("html", "postmortem")
    ]

    assert page.headers["content-type"].startswith("text/html") and "starved of CPU" in HtmlDocument(page.text).text
    assert draft.text.startswith("# Post-mortem")


async def test_postmortem_uses_feedback_and_omits_user_names(gateway, signed_in_client, upload_incident, cpu_incident):
    investigation = await upload_incident(cpu_incident)
    address = f"/investigations/{investigation}"
    lines = "\n".join(
        f"2026-03-12T10:0{minute}:00Z ERROR java.lang.OutOfMemoryError: Java heap space" for minute in range(4)
    )
    await signed_in_client.submit_form(f"{address}/acts", act="supply", component="index", text=lines)
    assert "pasted by admin" in str(await gateway.wait_for_result(investigation))
    await signed_in_client.submit_form(f"{address}/acts", act="escalate", owner="Robin")
    await signed_in_client.submit_form(
        f"{address}/feedback", component="cart", mechanism="bad_probe", fix="Restarted it"
    )
    await signed_in_client.submit_form(f"{address}/feedback", fix_worked="false")

    draft = (await signed_in_client.http.get(f"{address}/download/postmortem")).text

    assert "Responders confirmed the cause: bad probe on cart" in draft
    assert "Restarted it (did not work)" in draft
    assert "admin" not in draft and "Robin" not in draft
