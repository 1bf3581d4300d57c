"""Load the allow-list of programs from `programs.toml` and the product catalog."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from ruleout.catalog.products import ProductFileError, load_products, parse_section
from ruleout.model.base import FrozenModel


class ProgramRules(FrozenModel, extra="forbid"):
    read_only: tuple[str, ...] = ()
    """Subcommands that change nothing. The empty string allows any arguments."""
    reversible: tuple[str, ...] = ()
    """Subcommands whose change can be undone."""
    value_options: tuple[str, ...] = ()
    """Options that take a value and may precede the subcommand."""
    flags: tuple[str, ...] = ()
    """Options without a value that may precede the subcommand."""
    forbidden_arguments: re.Pattern[str] | None = None
    """No lowercase argument may match this, nor an option joined to its value by "="."""
    sql_options: tuple[str, ...] = ()
    """Options whose value is SQL. A command must have at least one, and all of its SQL must be read-only."""
    sql_dialect: str = ""
    """The name of a sqlglot dialect."""
    sql_functions: tuple[str, ...] = ()
    """Functions that sqlglot does not know and that have no side effects."""


@cache
def load_program_rules() -> dict[str, ProgramRules]:
    """Return the rules of each allowed program, by its name."""
    config = tomllib.loads((files(__package__) / "programs.toml").read_text(encoding="utf-8"))
    rules_by_program = dict.fromkeys(config.pop("plain")["programs"], ProgramRules(read_only=("",)))
    rules_by_program |= {program: ProgramRules(**rules) for program, rules in config.items()}
    for product in load_products():
        for program, section in product.commands.items():
            if program in rules_by_program:
                raise ProductFileError(product.path, ("commands", program), "another file already defines this program")
            rules_by_program[program] = parse_section(ProgramRules, section, product.path, "commands", program)
    return rules_by_program
