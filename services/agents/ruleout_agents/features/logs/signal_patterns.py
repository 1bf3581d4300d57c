"""Combine each signal's log patterns with those of specific products. All are matched against lowercase text."""

from collections.abc import Iterable

from ruleout.catalog.mechanisms import load_mechanism_catalog
from ruleout.catalog.product_schema import ProductDefinition
from ruleout.catalog.products import ProductFileError, load_products
from ruleout.model.signals import Signal

LogRules = tuple[tuple[Signal, str], ...]
"""Signals with their regular expressions, in descending priority. The first match wins."""

# Text that names a failure without reporting one: settings, zero counts, negations, paths and compiler warnings.
FALSE_POSITIVE_PATTERN = (
    r"-xx:\S+|\b(?:no|0|zero|without)(?: \w+)? (?:errors?|exceptions?|deadlocks?|failures?"
    r"|slow quer\w+)(?: \w+ed| found)?"
    r"|(?:^| )(?:0|not|never) (?:\w+ )?(?:timed out|throttled|rate limited)"
    r"|[\w.-]+\"? ?[=:] ?(?:0|false|null|none|nil|<nil>)(?:$|[\s,;})])"
    r"|\b(?:get|post|put|patch|delete|head) /\S*|(?:^|[ =\"])/[\w./-]+"
)


def build_log_rules(products: Iterable[ProductDefinition]) -> tuple[LogRules, LogRules]:
    """Return the failure rules and the lifecycle rules of the catalog, extended with the patterns of `products`.

    A pattern becomes an alternative in the highest-priority rule of its signal, or the lowest for a fallback pattern.
    Raise `ProductFileError` if that signal has no rule, because its priority would be undefined.
    """
    rules = load_mechanism_catalog()["log_rules"]
    alternatives_by_rule = [[rule["regex"]] for rule in rules]
    last_rule_indexes = {rule["signal"]: index for index, rule in enumerate(rules)}
    first_rule_indexes = {rule["signal"]: index for index, rule in reversed(list(enumerate(rules)))}
    for product in products:
        for key, patterns, rule_indexes in (
            ("rejections", product.rejections, first_rule_indexes),
            ("log_patterns", product.log_patterns, first_rule_indexes),
            ("fallback_log_patterns", product.fallback_log_patterns, last_rule_indexes),
        ):
            for signal, pattern in patterns.items():
                if signal not in rule_indexes:
                    raise ProductFileError(
                        product.path, (key, signal), f"must be one of {', '.join(sorted(rule_indexes))}"
                    )
                alternatives_by_rule[rule_indexes[signal]].append(pattern)

    failure_rules: list[tuple[Signal, str]] = []
    lifecycle_rules: list[tuple[Signal, str]] = []
    for rule, alternatives in zip(rules, alternatives_by_rule, strict=True):
        target_rules = lifecycle_rules if rule["is_lifecycle"] else failure_rules
        target_rules.append((Signal(rule["signal"]), "|".join(alternatives)))
    return tuple(failure_rules), tuple(lifecycle_rules)


FAILURE_PATTERNS, LIFECYCLE_PATTERNS = build_log_rules(load_products())
