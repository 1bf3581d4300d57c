"""Extract the level of a log line and normalize it to one of `tables.LEVELS`."""

import polars as pl

from ruleout.catalog.products import load_products
from ruleout_gateway.formats.logs.fields import extract_from_header

# Numbers up to 7 are syslog severities, and multiples of ten are pino and bunyan levels.
_LEVEL_ALIASES = {
    "debug": "debug dbug dbg d trace trce trc t verbose vrb v fine finer finest debug1 debug2 d1 d2 7 10 20",
    "info": "info information informational inf i notice note log system config n 5 6 30",
    "warning": "warning warn wrn w 4 40",
    "error": "error err eror erro e severe fail failure 3 50",
    "fatal": "fatal fata ftl f critical crit panic dpanic alert emerg emergency 0 1 2 60",
}
_PRODUCT_FORMATS = [product.log_levels for product in load_products() if product.log_levels]
_LEVEL_BY_GENERIC_ALIAS = {alias: level for level, aliases in _LEVEL_ALIASES.items() for alias in aliases.split()}
_LEVEL_BY_ALIAS = {
    alias.lower(): level for level_format in _PRODUCT_FORMATS for alias, level in level_format.aliases.items()
} | _LEVEL_BY_GENERIC_ALIAS

_LEVEL_NAMES = [
    name
    for name in _LEVEL_BY_GENERIC_ALIAS
    if len(name) > 2 and name not in ("system", "config", "fail", "failure", "log")
]
_LOWERCASE_PATTERN = "|".join(_LEVEL_NAMES)
_UPPERCASE_PATTERN = _LOWERCASE_PATTERN.upper().replace("|NOTE|", "|")
_ANY_CASE_PATTERN = f"{_LOWERCASE_PATTERN}|{_LOWERCASE_PATTERN.title()}|{_LOWERCASE_PATTERN.upper()}"
# Header fields and one name may precede a level, but prose may not: "moved to ERROR state" has no level.
_HEADER_PATTERN = r" *(?:(?:[A-Za-z]+ +)?[^ \n]*[^A-Za-z \n][^ \n]* +)*?(?:[a-z]{4,} +|(?:[A-Z]+ +)*?)"
_LAYOUT_PATTERNS = (
    r"([IWEF])[0-9]{4} [0-9]",  # klog
    *(level_format.line_pattern for level_format in _PRODUCT_FORMATS if level_format.line_pattern),
    r"[\[\]0-9TZ:.,/+ -]*(trce|dbug|info|warn|fail|crit): [^ ]+\[[0-9]+\]",  # .NET
    rf"\[[0-9][0-9TZ:.,+ -]{{11,}}(?:\] [a-z_]+\.| )({_UPPERCASE_PATTERN})[:/]",  # Monolog, Celery
    # A PHP fatal error ends one request, not the process.
    r"(?:\[[^\]]+\] )?PHP (?:Fatal |Parse )?(error|Warning|Notice): ",
    r"[0-9][0-9TZ:.+ -]{11,} ([VDIWEF])[ /]",  # one letter after the time, as on Android
    rf"{_HEADER_PATTERN}(?:[^ \n]*?[\[(<|:\t])??({_UPPERCASE_PATTERN})(?:[\])>|:\[ \t,]|$)",
    rf"{_HEADER_PATTERN}[^ \n]*?[\[<|\t](?:[a-z_]+:)? ?({_ANY_CASE_PATTERN}) *[\]>|\t]",
    *(
        f"{_HEADER_PATTERN}(?:{level_format.label_pattern})"
        for level_format in _PRODUCT_FORMATS
        if level_format.label_pattern
    ),
    rf"(?:[0-9][0-9TZ:.,/+ -]{{7,}} )?({_ANY_CASE_PATTERN})(?::|  |\t)",
    rf"[0-9][0-9TZ:.,/+ -]{{7,}} ({_LOWERCASE_PATTERN}) ",
)
_PLAIN_LEVEL_PATTERN = f"^(?:{'|'.join(_LAYOUT_PATTERNS)})"
# The most common layout has a dedicated pattern, which is several times faster.
_COMMON_LAYOUT_PATTERN = r"^[0-9TZ:.,/+ -]*(DEBUG|INFO|WARN|WARNING|ERROR|FATAL) "
# A runtime that crashes or aborts a request writes no level.
_FATAL_PATTERN = r"^(?:panic: |fatal error: |Unhandled exception\. |Exception in thread \"main\")"
_ERROR_PATTERN = r"^(?:Traceback \(most recent|Exception in thread |[A-Za-z0-9_.$]*[a-z0-9](?:Exception|Error)(?:: |$))"


def extract_plain_levels(lines: pl.Series) -> pl.Series:
    """Return the unnormalized level in the header of each plain-text line."""
    levels = lines.str.extract(_COMMON_LAYOUT_PATTERN)
    row_indexes = levels.is_null().arg_true()
    if row_indexes.is_empty():
        return levels
    return levels.scatter(row_indexes, extract_from_header(lines.gather(row_indexes), _PLAIN_LEVEL_PATTERN))


def infer_level(message: pl.Expr) -> pl.Expr:
    """Return an expression for the level of `message` if it is a crash report or a stack trace, else null."""
    return (
        pl.when(message.str.contains(_FATAL_PATTERN))
        .then(pl.lit("fatal"))
        .when(message.str.contains(_ERROR_PATTERN))
        .then(pl.lit("error"))
    )


def normalize_levels(levels: pl.Series) -> pl.Series:
    """Map each of `levels` to one of `tables.LEVELS`, or to null if it is not a known alias."""
    replacements = {level: _LEVEL_BY_ALIAS.get(level.strip().lower()) for level in levels.drop_nulls().unique()}
    return levels.replace_strict(replacements, default=None, return_dtype=pl.String) if replacements else levels
