"""Parse a command line into the argument vectors that the shell would execute."""

import shlex
from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

_BASH = Language(tree_sitter_bash.language())
_COMPOUND_NODE_TYPES = {"program", "list", "pipeline", "redirected_statement"}
_LITERAL_NODE_TYPES = {"command_name", "word", "number", "raw_string", "string", "string_content", "concatenation"}
_HARMLESS_REDIRECTS = {"2>&1", ">/dev/null", "2>/dev/null", "&>/dev/null"}


class UnparseableError(Exception):
    pass


class UnsafeError(Exception):
    """The command is destructive, or its effect cannot be determined statically."""


def parse_command_line(command: str) -> list[list[str]]:
    root = Parser(_BASH).parse(command.encode(errors="replace")).root_node
    if root.has_error or "\\\n" in command or not command.replace("\n", " ").isprintable():
        raise UnparseableError("the command is not valid for a shell")
    try:
        invocations = list(_iter_invocations(root))
    except (ValueError, RecursionError):
        raise UnparseableError("the command is not valid for a shell") from None
    if not invocations:
        raise UnparseableError("the command runs nothing")
    return invocations


def _iter_invocations(node: Node) -> Iterator[list[str]]:
    if node.type in _COMPOUND_NODE_TYPES:
        for child in node.named_children:
            yield from _iter_invocations(child)
    elif node.type == "command":
        if not all(map(_is_literal, node.named_children)):
            raise UnsafeError("its variables, substitutions or redirections hide what it does")
        yield shlex.split(_get_node_text(node))
    elif node.type != "comment" and "".join(_get_node_text(node).split()) not in _HARMLESS_REDIRECTS:
        raise UnsafeError(f"it uses a {node.type.replace('_', ' ')}")


def _is_literal(node: Node) -> bool:
    # The shell expands unquoted braces and wildcards.
    has_expansion = node.type == "word" and any(character in _get_node_text(node) for character in "{*?")
    return node.type in _LITERAL_NODE_TYPES and not has_expansion and all(map(_is_literal, node.named_children))


def _get_node_text(node: Node) -> str:
    return (node.text or b"").decode()
