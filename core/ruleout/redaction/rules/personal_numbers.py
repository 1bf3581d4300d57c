"""Rules for payment cards, bank accounts, national ids and phone numbers.

A number is masked after a label that names it, or without one if it has the format and the checksum of its kind.
"""

import re
from collections.abc import Callable

from ruleout.redaction import checksums
from ruleout.redaction.rule import (
    MASK,
    MaskFunction,
    RedactionRule,
    RuleSet,
    build_validated_rule,
    get_following_text,
    get_preceding_text,
)
from ruleout.redaction.rules.syntax import QUOTE_PATTERN, VALUE_START_PATTERN

_START_PATTERN = r"^|[^\w.]|[^0-9]\.|\\[nrt]|%(?:2[02]|3[ADad])"
"""Matches before a number that is neither the end of a word nor the fraction of a decimal."""
_CONTEXT_LENGTH = 40
_ISSUER_PATTERN = (
    r"(?:4\d{3}|5[0-8]\d\d|2[2-7]\d\d|35\d\d|6[0-7]\d\d)\d{12}"  # Visa, Mastercard, Mir, JCB, Discover, UnionPay
    r"|3[47]\d{13}|3[068]\d{12}"  # American Express, Diners Club
)
_CARD_LABEL_PATTERN = r"(?i)(?:card|\bpan\b|visa|amex|maestro|unionpay)[^=:\d]*[=:]?\W*\Z"
_NON_PERSONAL_LABEL_PATTERN = (
    r"(?:(?i:\b|_)(?i:id|ns|us|ts)|[a-z]I[dD]|(?i:(?:trace|span|parent|request)(?:id)?|offset|bytes|size|seq|sequence|inode|lsn|time|timestamp"
    r"|version|revision|build|hash|checksum|fingerprint|count|total|nanos|delta|serial|ticket|order|job))\W{1,6}\Z"
)
_COUNTRIES_BY_IBAN_LENGTH = {
    15: "NO",
    16: "BE",
    18: "DK FI FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTH_BY_COUNTRY = {
    country: length for length, countries in _COUNTRIES_BY_IBAN_LENGTH.items() for country in countries.split()
}
_NATIONAL_ID_FORMATS: dict[str, Callable[[str], bool] | None] = {
    r"[0-8]\d\d-\d\d-\d{4}": lambda digits: not re.match(r"000|666|...00|.....0000", digits),  # United States
    r"\d{3}\.\d{3}\.\d{3}-\d\d": checksums.has_cpf_checksum,  # Brazil
    r"[0-9XYZ]\d{7}-?[A-Z]": checksums.has_dni_checksum,  # Spain
    r"[1-8]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[0-9X]": checksums.has_resident_id_checksum,  # China
    r"[A-CEGHJ-PR-TW-Z]{2} \d\d \d\d \d\d [A-D]|[A-CEGHJ-PR-TW-Z]{2}\d{6}[A-D]": None,  # United Kingdom
    r"[A-Z]{6}\d\d[A-EHLMPR-T][0-7]\d[A-Z]\d{3}[A-Z]": None,  # Italy
}
_NUMBER_WORD_PATTERN = r"[ _.-]?(?:numbers?|num|nr|no\.?|#)"
_LABEL_START_PATTERN = r"(?:\b|_)"


def build_unlabeled_number_rule_set() -> RuleSet:
    card = r"[2-6]\d{3}(?:\d{9,15}|[ -]\d{4}[ -]\d{4}[ -]\d{4}|[ -]\d{6}[ -]\d{4,5})\b"
    iban = r"(?-i:[A-Z]{2}\d\d(?:[A-Z0-9]{11,29}|(?:[ -][A-Z0-9]{4}){2,7}(?:[ -][A-Z0-9]{1,4})?))\b"
    international_phone = r"(?:\+|%2B)[1-9](?:[ .-]?\(?\d\)?){8,14}\b"
    north_american_phone = r"(?:\([2-9]\d\d\) ?[2-9]\d\d[ .-]|\b(?:1-)?[2-9]\d\d(?:-[2-9]\d\d-|\.[2-9]\d\d\.))\d{4}\b"
    national_id = rf"(?-i:{'|'.join(_NATIONAL_ID_FORMATS)})\b"
    rules = (
        RedactionRule((), _START_PATTERN, iban, rewrite=_mask_iban),
        build_validated_rule((), _START_PATTERN, national_id, _is_national_id),
        build_validated_rule((), _START_PATTERN, card, _is_card_number),
        build_validated_rule((), "", international_phone, _is_international_phone_number),
        build_validated_rule((), "", north_american_phone, _is_separate_number),
    )
    shapes = (
        rf"(?:{_START_PATTERN})"
        r"(?:[2-6]\d{12}|[2-6]\d{3}[ -](?:\d{4}[ -]\d{4}|\d{6})[ -]\d{4,5}\b|\d{3}-\d\d-\d{4}"
        r"|\d{3}[.-]\d{3}(?:[.-]\d{4}\b|\.\d{3}-)|[0-9XYZ]\d{7}-?[A-Z]\b|[178]\d{5}(?:19|20)\d{9}[0-9X]\b"
        r"|[A-Z]{2}(?:\d\d[ -]?[A-Z0-9]{4}| \d\d \d\d )|[A-Z]{6}\d\d[A-Z]\d)"
        r"|(?:\+|%2[Bb])[1-9][\d ().-]{8}|\(\d{3}\) ?\d{3}"
    )
    return RuleSet(rules, prefilter=shapes)


def build_labeled_number_rule_set() -> RuleSet:
    number_word, label_start = _NUMBER_WORD_PATTERN, _LABEL_START_PATTERN
    identifier = r"(?-i:[A-Z]{0,6})[ -]?\d(?:[ ./-]?\d|(?-i:[A-Z])){4,32}\b"
    rules = (
        *_build_label_rules(
            ("card", "cc_n", "ccn", "pan"),
            rf"(?:card|{label_start}cc){number_word}|credit[ _-]?card|{label_start}pan",
            r"\d(?:[ -]?\d){11,18}\b",
        ),
        *_build_label_rules(("cvv", "cvc"), r"cv[vc]2?", r"\d{3,4}\b"),
        *_build_label_rules(("iban",), "iban", r"[a-z]{2}\d\d(?:[a-z0-9]{11,30}|(?: (?-i:[A-Z0-9]{1,4})\b){3,8})"),
        *_build_label_rules(
            ("account", "acct", "routing", "sort", "bban", "bsb"),
            rf"(?:account|acct|routing){number_word}|bank[ _-]?account|sort[ _-]?code|bban|{label_start}bsb",
            identifier,
        ),
        *_build_label_rules(
            (
                *("ssn", "social", "national", "passport", "tax", "licen", "aadhaar", "personnummer", "pesel"),
                *("nino", "cpf", "dni", "bsn", "nhs", "steuer", "tin=", "tin:", 'tin"', "tin "),
            ),
            rf"(?:social[ _-]?(?:security|insurance)|national[ _-]?(?:id|insurance)|passport|tax(?:payer)?[ _-]?id"
            rf"|driver'?s?[ _-]?licen[cs]e|aadhaar|personnummer|pesel|steuer[ _-]?id|ssn"
            rf"|{label_start}(?:nino|cpf|dni|bsn|nhs|i?tin))(?:{number_word})?",
            identifier,
        ),
        *_build_label_rules(
            ("phone", "mobile", "msisdn", "tel:", "tel=", 'tel"', "tel ", "fax", "whatsapp", "wa_id", "sms "),
            rf"(?:phones?|mobile|msisdn|whatsapp|{label_start}(?:tel|fax|wa_id))(?:{number_word})?|\bsms (?:sent )?to",
            r"\+?\(?\d(?:\)?[ /-]?\(?\d){6,14}\b|\d\d(?:\.\d\d){4}\b",
        ),
        *_build_label_rules(
            ("birth", "dob"),
            rf"birth[ _-]?(?:date|day)|of[ _-]?birth|{label_start}dob",
            r"\d{1,4}[./-]\d\d?[./-]\d{1,4}",
        ),
    )
    return RuleSet(rules)


def _build_label_rules(hints: tuple[str, ...], label: str, number: str) -> list[RedactionRule]:
    """Return the rules that mask `number` after `label`. A JSON number becomes a string, which keeps the JSON valid."""
    separator = rf"(?:{VALUE_START_PATTERN}|>|(?: is)? (?:{QUOTE_PATTERN})?)"
    return [
        RedactionRule(hints, rf'(?:{label})": ?', number, "", f'"{MASK}"'),
        RedactionRule(hints, f"(?:{label}){separator}", number),
    ]


def _remove_separators(number: str) -> str:
    return re.sub(r"[ ().+-]|%2[Bb]", "", number)


def _is_separate_number(match: re.Match[str]) -> bool:
    """Return whether the number is no part of a decimal, an id or a version, and has no label such as `trace_id`."""
    preceding_text = get_preceding_text(match, _CONTEXT_LENGTH)
    return not (
        re.search(rf"\w[.-]\Z|{_NON_PERSONAL_LABEL_PATTERN}", preceding_text)
        or re.match(r"-\w|\.\d| (?:bytes|ns)\b", get_following_text(match, _CONTEXT_LENGTH))
    )


def _is_card_number(match: re.Match[str]) -> bool:
    digits = _remove_separators(match[2])
    if not checksums.has_luhn_checksum(digits):
        return False
    preceding_text = get_preceding_text(match, _CONTEXT_LENGTH)
    # One random number in ten passes the Luhn check.
    is_issued = re.fullmatch(_ISSUER_PATTERN, digits) and _is_separate_number(match)
    return bool(is_issued or re.search(_CARD_LABEL_PATTERN, preceding_text))


def _mask_iban(match: re.Match[str], mask: MaskFunction) -> str:
    """Mask as many characters as an IBAN of that country has, since the match may include the next word."""
    length = _IBAN_LENGTH_BY_COUNTRY.get(match[2][:2])
    iban = length and re.match(rf"(?:[ -]?\w){{{length}}}\b", match[2])
    if not iban or not checksums.has_iban_checksum(_remove_separators(iban[0])):
        return match[2]
    return mask(iban[0]) + match[2][iban.end() :]


def _is_national_id(match: re.Match[str]) -> bool:
    has_checksum = next(check for pattern, check in _NATIONAL_ID_FORMATS.items() if re.fullmatch(pattern, match[2]))
    return (has_checksum is None or has_checksum(_remove_separators(match[2]))) and _is_separate_number(match)


def _is_international_phone_number(match: re.Match[str]) -> bool:
    """Return whether the match is no signed quantity, build number, or date on an added line of a diff."""
    digits = _remove_separators(match[2])
    if re.match(r"\+(?:\d{4}-\d\d-\d\d|\d+\.\d+\Z|\d+(?:\.\d{1,3}){3}\Z)", match[2]):
        return False
    is_attached = match[2].startswith("+") and re.search(
        r"(?<!%3[Dd])(?<!%20)(?<!\\n)(?<=\w)\Z", get_preceding_text(match, 3)
    )
    has_valid_length = len(digits) == 11 if digits[0] in "17" else len(digits) >= 10
    return has_valid_length and not is_attached and _is_separate_number(match)
