import random
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout_agents.features.logs.classification import classify_messages
from ruleout_agents.features.logs.patterns import group_lines

NAMES = ["ann", "bo", "cyrus", "dora", "emil", "root"]


def extract_templates(lines):
    groups = group_lines(lines)
    return [groups.templates[pattern] for pattern in groups.template_ids]


@pytest.mark.parametrize(
    ("lines", "template"),
    [
        (["took 5 ms", "took 1.25 ms"], "took <*>"),
        (["order 0b61e4d5-ee33-4558-9c98-7505c29e0778 paid", "order A7 paid"], "order <*> paid"),
        (["from 10.0.0.1:80", "from mail.example.com", "from db.shop.svc:5432"], "from <*>"),
        (["open /var/lib/a.db", "open C:\\data\\b.db", "open https://example.org/a?b=c"], "open <*>"),
        (["seen at Sun Dec  4 04:47:44 UTC 2005", "seen at Mon Jan 10 01:00:00 UTC 2022"], "seen at <*>"),
        (["due Mon, 4 Jan 2027", "due Sat, 30 Oct 2027", "due Jul  1 2027"], "due <*>"),
        (["OutMay 5", "OutMay 6"], "OutMay <*>"),
        ([f'{{"who": "{name}"}}' for name in NAMES], '{"who": "<*>"}'),
        (["copy to 10.0.0.1", "copy to 10.0.0.1, 10.0.0.2, 10.0.0.3"], "copy to <*>"),
        (["tags=[red]", "tags=[red, blue]", "tags=[]"], "tags=[<*>]"),
        (["sent 9 bytes", "sent 2048 bytes (2.0 KB)"], "sent <*> bytes (<*>)"),
        (["session closed for user ann", "session closed for user bo"], "session closed for user <*>"),
        ([f"mail for {name} was sent" for name in NAMES], "mail for <*> was sent"),
        ([f"login who={name} via={name}x" for name in NAMES], "login who=<*> via=<*>"),
        (["java.net.ConnectException: port 80"], "java.net.ConnectException: port <*>"),
        (["用户123登录失败", "用户7登录失败"], "用户<*>登录失败"),
        (["KeyError: 1\n\tat a.B.c(B.java:1)", "KeyError: 2\n\tat d.E.f(E.java:2)\n\t... 3 more"], "KeyError: <*>"),
        (["panic: 1\nmain.run(0x1)\n\t/app/main.go:9 +0x1d", "panic: 2\nmain.(*T).go()\n\t/v2/t.go:7"], "panic: <*>"),
        (["gave up after 5. Sorry", "gave up after 1.5. Sorry"], "gave up after <*>. Sorry"),
        (["lease to 0a:1b:2c:3d:4e:5f", "lease to aa:bb:2c:dd:ee:ff", "lease to fe80::1:abcd:2:3"], "lease to <*>"),
        (["mail to ann@example.org", "mail to bo+7@shop"], "mail to <*>"),
        (['by "Mozilla/5.0 (X11; Linux) Gecko"', 'by "curl/8.1"'], 'by "<*>"'),
        (["evicted pod shop/web-5d9c7-x2k4q", "evicted pod shop/web-bdfgh-xzkwq"], "evicted pod <*>"),
        (["built commit 4f2a9c1", "built commit facbdea"], "built commit <*>"),
        (["HTTP/1.1 500 from 10.0.0.1", "HTTP/2 503 from 10.0.0.2"], "<*> 5xx from <*>"),
        (["", "  "], ""),
    ],
)
def test_lines_from_one_log_statement_share_template(lines, template):
    assert set(extract_templates(lines)) == {template}


@pytest.mark.parametrize(
    "lines",
    [
        ["plugin 1 activated", "plugin 1 deactivated"],
        [f"the nightly job {verb} just now" for verb in ("started", "stopped", "paused", "resumed", "failed")],
        ["10:00:00 started 5 workers", "10:00:01 stopped 5 workers"],
        ["10:00:00 INFO payment declined", "10:00:01 ERROR payment declined"],
        [f'"GET /a HTTP/1.1" {status} 12' for status in (200, 401, 429, 503)],
        ["worker exited with code 0", "worker exited with code 137"],
        ["the replica is 3", "the replica is dead", "a mirror was 3", "a mirror was out-of-sync"],
        ['{"status":200}', '{"status":403}', "[GIN] 10:00 | 200 | GET", "[GIN] 10:00 | 502 | GET"],
        ["charged success=true", "charged success=false"],
        [f'{{"level":"info","msg":"{word}"}}' for word in NAMES],
        ["fail: Shop[1]\n      Could not pay", "fail: Shop[1]\n      Could not ship"],
        ["Traceback:" + '\n  File "a.py", line 1\n    go()' * 900 + f"\n{name}" for name in ("KeyError", "OSError")],
    ],
    ids=range(12),
)
def test_lines_with_different_meaning_get_different_templates(lines):
    assert len(set(extract_templates(lines))) == len(lines)


def test_failure_word_is_not_merged_into_template_parameter():
    line_templates = extract_templates([f"sync of the mirror {word} today" for word in [*NAMES, "failed"]])
    assert set(line_templates) == {"sync of the mirror <*> today", "sync of the mirror failed today"}


@pytest.mark.parametrize(
    "header",
    [
        "Mar  {n} 10:00:0{n} {a} {b}[{n}]: ",
        "Mar  {n} 10:00:0{n} {a} {spaced}[{n}]: ",
        "2026-03-01 10:00:0{n},120 INFO [{spaced}] shop.{b}.Main: ",
        "2026-03-01 10:00:0{n} - WARN  [{a}[id={n}]:{b}@{n}] - ",
        "20260301-10:00:0{n}|{a}|{n}|",
        "[03.01 10:00:0{n}] {spaced} - ",
        "{n} {a} {b} 177350096{n} {n} ",
    ],
)
def test_names_in_header_do_not_split_pattern(header):
    rng = random.Random(1)
    messages = ["cache warmed", "lost the lease {n}", "sent {n} bytes to the peer", "idle", "queue drained at last"]
    chosen_messages = [rng.choice(messages) for _ in range(300)]
    lines = [
        (header + message).format(
            n=rng.randint(1, 9), a=rng.choice(NAMES), b=rng.choice(NAMES), spaced=rng.choice([*NAMES, "Web Agent"])
        )
        for message in chosen_messages
    ]
    line_templates = extract_templates(lines)
    assert len(set(line_templates)) == len(set(zip(line_templates, chosen_messages, strict=True))) == len(messages)


def test_program_name_without_extension_does_not_split_pattern():
    programs = [*(f"{name}.exe" for name in NAMES), "updater"]
    lines = [
        f"[10:00:00] {program} - {message}" for program in programs for message in ("opened a tunnel", "went idle")
    ]
    assert set(extract_templates(lines)) == {"[<*>] <*> - opened a tunnel", "[<*>] <*> - went idle"}


def test_template_is_independent_of_line_position():
    rare_lines = ["answered with status 503", "KeyError: 1\n\tat a.B.c(B.java:1)", "two\nlines", "nul \0 inside"]
    lines = [f"answered with status 200 in {n} ms" for n in range(20_000)]
    indexes = random.Random(1).sample(range(len(lines)), 40)
    for index, line in zip(indexes, rare_lines * 10, strict=True):
        lines[index] = line
    line_templates = extract_templates(lines)
    assert [line_templates[index] for index in indexes] == [
        "answered with status 5xx",
        "KeyError: <*>",
        *rare_lines[2:],
    ] * 10
    assert line_templates.count("answered with status <*> in <*>") == len(lines) - len(indexes)


def test_failure_only_status_creates_no_success_template():
    groups = group_lines(["up", "gave status=503", "gave status=500", "exited with code 3 after status=429"])
    assert groups.templates == ["exited with code non-zero after status=429", "gave status=5xx", "up"]
    assert groups.template_ids.tolist() == [2, 1, 1, 0]


def test_rare_fatal_lines_get_own_templates_among_routine_and_oversized_lines():
    fatal_lines = ["FATAL out of memory", "FATAL no space left on device", "FATAL too many connections"]
    routine_lines = [f"INFO served order {n} in {n % 90} ms" for n in range(100_000)]
    lines = pl.Series([*routine_lines, "INFO dump " + "x " * 1_000_000, *fatal_lines, *routine_lines])
    first_lines = (
        lines.to_frame("line").group_by(template=pl.Series(extract_templates(lines)), maintain_order=True).first()
    )
    signals = classify_messages(first_lines["line"], pl.Series([None] * len(first_lines)))
    assert signals.to_list() == [None, None, "allocation_failure", "disk_full", "connection_limit"]
    assert first_lines["template"].str.len_chars().max() < 1000


FRAGMENTS = 'user for INFO ERROR 10:00:00 7 a1 [x] k=v tag: - | \0 \n " / failed'
WORDS = st.sampled_from([*NAMES, *FRAGMENTS.split(" ")])
LINES = st.lists(st.lists(WORDS | st.text(max_size=3), max_size=7).map(" ".join), max_size=70)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(LINES, st.randoms(use_true_random=False))
def test_templates_are_independent_of_line_order_and_repetition(lines, rng):
    shuffled = rng.sample(lines * 2, 2 * len(lines))
    assert set(zip(lines, extract_templates(lines), strict=True)) == set(
        zip(shuffled, extract_templates(shuffled), strict=True)
    )


@settings(derandomize=True, max_examples=50, deadline=None)
@given(LINES, st.integers(0, 10**9))
def test_template_is_independent_of_numeric_values(lines, number):
    assert extract_templates([re.sub("[0-9]+", str(number), line) for line in lines]) == extract_templates(lines)


@pytest.mark.parametrize(
    ("line", "template"),
    [
        ("Größe 7 überschritten 超时", "Größe <*> überschritten 超时"),
        ("\ue000 built", "\ue000 built"),
        ("a \ud800", "a ?"),
    ],
    ids=["other scripts", "an icon font", "half a character"],
)
def test_non_ascii_text_is_not_treated_as_failure(line, template):
    assert extract_templates([line]) == [template]
