"""The rule sets, in the order in which they apply."""

from functools import cache

from ruleout.redaction.rule import RuleSet
from ruleout.redaction.rules.commands import build_command_rule_set
from ruleout.redaction.rules.emails import build_email_rule_set
from ruleout.redaction.rules.headers import build_header_rule_set
from ruleout.redaction.rules.key_formats import build_jwk_rule_set, build_key_format_rule_set
from ruleout.redaction.rules.named_values import build_inner_word_rule_set, build_named_value_rule_set
from ruleout.redaction.rules.parameters import build_parameter_rule_sets
from ruleout.redaction.rules.personal_numbers import build_labeled_number_rule_set, build_unlabeled_number_rule_set
from ruleout.redaction.rules.sql import build_sql_rule_sets
from ruleout.redaction.rules.urls import build_product_rule_set, build_userinfo_rule_set, build_webhook_rule_set


@cache
def load_secret_rule_sets() -> tuple[RuleSet, ...]:
    return (
        build_key_format_rule_set(),
        build_jwk_rule_set(),
        build_userinfo_rule_set(),
        build_product_rule_set(),
        build_webhook_rule_set(),
        build_header_rule_set(),
        build_named_value_rule_set(),
        build_inner_word_rule_set(),
        *build_parameter_rule_sets(),
        build_command_rule_set(),
    )


@cache
def load_rule_sets() -> tuple[RuleSet, ...]:
    """Return the rule sets for secrets, then those for personal data."""
    return (
        *load_secret_rule_sets(),
        *build_sql_rule_sets(),
        build_email_rule_set(),
        build_labeled_number_rule_set(),
        build_unlabeled_number_rule_set(),
    )


@cache
def list_hints() -> list[str]:
    return sorted({hint for rule_set in load_rule_sets() for hint in rule_set.hints})
