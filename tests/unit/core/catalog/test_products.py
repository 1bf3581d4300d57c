import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from sqlglot import Dialect

from ruleout.catalog.products import (
    PRODUCTS_DIRECTORY,
    ProductFileError,
    join_patterns,
    load_product,
    load_products,
    parse_section,
)
from ruleout_gateway.formats.metrics.query_packs import BUILTIN_PACKS_DIRECTORY, QueryPack
from ruleout_scorer.remediation.program_rules import ProgramRules


@pytest.mark.parametrize("path", sorted(PRODUCTS_DIRECTORY.iterdir()), ids=lambda path: path.name)
def test_shipped_product_is_valid(path):
    assert path.suffix == ".yaml"
    product = load_product(path, compile_patterns=True)
    for language, section in product.queries.items():
        parse_section(QueryPack, section, path, "queries", language)
        assert not (BUILTIN_PACKS_DIRECTORY / language / path.name).exists()
    for program, section in product.commands.items():
        Dialect.get_or_raise(parse_section(ProgramRules, section, path, "commands", program).sql_dialect)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("ports: [1]", "name: Field required"),
        ("name: A\nport: 1", "port: Extra inputs are not permitted"),
        ("name: A\nports: [70000]", "ports.0: Input should be less than or equal to 65535"),
        ("name: A\nrejections: {readonly: sealed}", "rejections.readonly: Input should be 'allocation_failure', "),
        ("name: A\nrejections: {read_only: Sealed}", "rejections.read_only: must be lowercase"),
        ("name: A\nrejections: {read_only: [a, {b: c}]}", "rejections.read_only: Input should be a valid string"),
        ("name: A\nrejections: {read_only: []}", "rejections.read_only: String should have at least 1 character"),
        ("name: A\nlog_patterns: {locks: 'a(?!b)'}", "log_patterns.locks: must not use look-ahead"),
        ("name: A\nlog_patterns: {locks: 'a|'}", "log_patterns.locks: must not match the empty string"),
        ("name: A\nserver_pattern: 'a('", "server_pattern: not a valid regular expression: missing )"),
        ("name: A\nports: [1]", "the file: server_pattern is required with ports"),
        ("name: A\nsecret_options: {actl: [-k]}", "secret_options.actl.0: String should match pattern"),
        (
            "name: A\nsecret_patterns: [{hint: a, prefix: (a|b), secret: c}]",
            "secret_patterns.0.prefix: must not have capturing groups",
        ),
        ("name: A\nseries: {a: {floor: 1}}", "series.a: signal is required"),
        ("name: A\nseries: {a: {signal: disk, limit: b}}", "series.a: limit and resource must be given together"),
        ("- name: A", "the file: must be a mapping"),
        ("name: [", "the file: not valid YAML"),
    ],
)
def test_error_names_file_and_key(tmp_path, content, expected_message):
    path = tmp_path / "a.yaml"
    path.write_text(content)
    with pytest.raises(ProductFileError, match=re.escape(f"{path}: {expected_message}")):
        load_product(path, compile_patterns=True)


def test_error_in_service_section_names_file_and_key():
    with pytest.raises(ProductFileError, match=re.escape("a.yaml: queries.promql.rules.0.read.0: Input should be")):
        parse_section(QueryPack, {"rules": [{"metric": "a", "read": ["p42"]}]}, Path("a.yaml"), "queries", "promql")


def test_products_are_ordered_by_priority():
    names = [product.name for product in load_products()]
    assert names.index("MySQL") < names.index("Cassandra") < names.index("CoreDNS") < names.index("database")


def test_empty_alternation_matches_nothing_in_both_engines():
    pattern = join_patterns(lambda _: None)
    texts = ["", "a", "a^", "a\nb"]
    assert not any(re.search(pattern, text) for text in texts)
    assert not pl.Series(texts).str.contains(pattern).any()


def test_importing_redaction_does_not_load_catalog():
    code = "import sys, ruleout.redaction; sys.exit('yaml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
