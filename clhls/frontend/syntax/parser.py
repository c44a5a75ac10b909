"""pycparser, fed from our tokens, with errors that have a place and do not end the parse.

The `coord` of every node is a `Span`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NoReturn

from pycparser import c_ast, c_parser

from clhls.diagnostics import Span
from clhls.frontend import limits
from clhls.frontend.dialect import Dialect, missing_type
from clhls.frontend.problems import Fatal, Invalid, Problems, suggestion
from clhls.frontend.syntax.keywords import (
    QUALIFIER,
    WORDS,
    AttributeGroup,
    stray_message,
    words,
)
from clhls.frontend.syntax.tokens import Token

_SPELLINGS = {kind: f"'{text}'" for kind, text in reversed(WORDS.values())} | {"ID": "a name"}
_C_TYPES = ("void", "char", "short", "int", "long", "float", "double", "unsigned", "struct")
_AFTER_TYPE = ("ID", "TIMES", "CONST", "RESTRICT", QUALIFIER)
_MESSAGES = {
    "Invalid expression": "expected an expression",
    "Invalid declarator": "expected a name to declare",
    "Invalid declaration": "expected a declaration",
    "Invalid specifier list": "expected a type",
    "Missing type in declaration": "expected a type",
    "Invalid function definition": "expected a declaration, or a function with its body",
    "Invalid struct reference": "expected the name of a member",
    "Invalid struct/union declaration": "expected a name or '{' after 'struct' or 'union'",
    "Invalid multiple types specified": "two types in one declaration; is a ';' missing?",
}


class Parenthesised(c_ast.Node):
    """Kept because `(int4)(1, 2, 3, 4)` is a literal and `(int4)((1, 2, 3, 4))` is a cast."""

    def __init__(self, inner: c_ast.Node, coord: Span) -> None:
        self.inner = inner
        self.coord = coord


def parse(
    tokens: list[Token], end: Span, dialect: Dialect, problems: Problems
) -> tuple[list[c_ast.Node], set[str]]:
    """The declarations, and the names in any text that was skipped after an error."""
    parser = _Parser(tokens, end, dialect, dialect.type_names, problems)
    return parser.guarded(parser._parse_translation_unit), parser.skipped_names


def parse_expression(
    tokens: list[Token],
    place: Span,
    type_names: Iterable[str] = (),
    dialect: Dialect = Dialect.OPENCL_1,
) -> Any:
    """The argument of a directive, a pragma or an attribute."""
    parser = _Parser(tokens, place, dialect, type_names, None)
    expression = parser.guarded(parser._parse_conditional_expression)
    if parser._peek() is not None:
        raise parser.unexpected("expected the end of the expression")
    return expression


class _Parser(c_parser.CParser):
    def __init__(
        self,
        tokens: list[Token],
        end: Span,
        dialect: Dialect,
        type_names: Iterable[str],
        problems: Problems | None,
    ) -> None:
        super().__init__()
        self.skipped_names: set[str] = set()
        self._words = words(tokens, dialect)
        self._end = end
        self._problems = problems
        self._scope_stack = [dict.fromkeys(type_names, True), {}]
        self._position = 0

    def guarded(self, rule: Callable[[], Any]) -> Any:
        try:
            return rule()
        except RecursionError:
            message = f"the code nests past the limit of {limits.TREE_DEPTH:,} levels"
            raise Fatal(self._here(), message) from None

    # Tokens

    def _mark(self) -> int:
        return self._position

    def _reset(self, mark: int) -> None:
        self._position = mark

    def _peek(self, k: int = 1) -> Any:
        position = self._position + k - 1
        if position >= len(self._words):
            return None
        word = self._words[position]
        if word is not self._typedef_checked_token:
            self._classify_identifier(word)
        return word

    def _advance(self) -> Any:
        if (word := self._peek()) is None:
            raise self.unexpected("expected more")
        self._position += 1
        return word

    # Errors

    def _here(self) -> Span:
        word = self._peek()
        return word.source.span if word else self._after_previous()

    def _after_previous(self) -> Span:
        if not self._words:
            return self._end
        span = self._words[max(0, self._position - 1)].source.span
        return replace(span, column=span.column + span.length, length=1)

    def unexpected(self, expectation: str, span: Span | None = None) -> Invalid:
        word = self._peek()
        if word is not None and word.type == "STRAY":
            return Invalid(word.source.span, stray_message(word.source))
        found = f"before '{word.source.text[:40]}'" if word else "at the end of the input"
        return Invalid(span or self._here(), f"{expectation} {found}")

    def _tok_coord(self, tok: Any) -> Any:
        return tok.source.span

    def _parse_error(self, msg: str, coord: Any) -> NoReturn:
        message = _MESSAGES.get(msg, msg[0].lower() + msg[1:])
        if isinstance(coord, Span):
            raise Invalid(coord, message)
        raise self.unexpected(message)

    def _expect(self, token_type: str) -> Any:
        if self._peek_type() == token_type:
            return self._advance()
        expectation = f"expected {_SPELLINGS.get(token_type, 'a name')}"
        if token_type != "SEMI":
            raise self.unexpected(expectation)
        problem = self.unexpected(expectation, self._after_previous())
        previous = self._peek(0)
        ends_line = self._here().line > problem.diagnostic.span.line
        if self._problems is None or not (ends_line or self._peek_type() == "RBRACE"):
            raise problem
        self._problems.report(problem)
        return previous

    def _recovering(self, rule: Callable[[], Any]) -> Any:
        """Runs the rule. After an error, skips the statement or declaration that it began."""
        start, scopes = self._mark(), len(self._scope_stack)
        try:
            return rule()
        except Invalid as problem:
            if self._problems is None:
                raise
            self._problems.report(problem)
        del self._scope_stack[scopes:]
        end = self._end_of_item(start, self._mark())
        self._reset(start)
        for _ in range(start, end):
            self.skipped_names.add(self._advance().value)
        if end == len(self._words):
            self._problems.raise_if_any()
        return []

    def _end_of_item(self, start: int, error: int) -> int:
        braces = parentheses = 0
        in_for = False
        for position in range(start, len(self._words)):
            kind = self._words[position].type
            braces += (kind == "LBRACE") - (kind == "RBRACE")
            parentheses += (kind == "LPAREN") - (kind == "RPAREN")
            in_for |= kind == "FOR"
            if braces < 0:
                return max(position, start + 1)
            ends = kind == "RBRACE" or (kind == "SEMI" and not (in_for and parentheses > 0))
            following = self._words[position + 1].type if position + 1 < len(self._words) else ""
            goes_on = following in ("ELSE", "COMMA", "SEMI")
            if ends and not braces and position >= error and not goes_on:
                return position + 1
        return len(self._words)

    def _parse_external_declaration(self) -> Any:
        return self._recovering(super()._parse_external_declaration)

    def _parse_block_item(self) -> Any:
        return self._recovering(super()._parse_block_item)

    def _parse_expression_statement(self) -> Any:
        if not self._starts_expression() and self._peek_type() != "SEMI":
            raise self.unexpected("expected a statement")
        return super()._parse_expression_statement()

    # Declarations

    def _starts_declaration(self, tok: Any = None) -> bool:
        misspelt = tok in (None, self._peek()) and self._peek_type() == self._peek_type(2) == "ID"
        return bool(misspelt or super()._starts_declaration(tok))

    def _parse_specifiers(self, *, allow_storage_and_function: bool) -> Any:
        found = super()._parse_specifiers(allow_storage_and_function=allow_storage_and_function)
        if not found[1] and self._peek_type() == "ID" and self._peek_type(2) in _AFTER_TYPE:
            raise self._unknown_type()
        return found

    def _parse_identifier_list(self) -> NoReturn:
        raise (
            self._unknown_type()
            if self._peek_type() == "ID"
            else self.unexpected("expected a type")
        )

    def _parse_declaration_list(self) -> NoReturn:
        raise self.unexpected("expected ';' or '{'", self._after_previous())

    def _unknown_type(self) -> Invalid:
        name = self._peek().value
        if help := missing_type(name):
            return Invalid(self._here(), f"the type '{name}' is not supported", help)
        known = [known for scope in self._scope_stack for known in scope if scope[known]]
        hint = suggestion(name, [*known, *_C_TYPES, "__global", "__kernel", "__local", "return"])
        return Invalid(self._here(), f"unknown type name '{name}'{hint}")

    def _type_modify_decl(self, decl: Any, modifier: Any) -> Any:
        inner, depth = decl, 0
        while not isinstance(inner, c_ast.TypeDecl):
            inner, depth = inner.type, depth + 1
        if depth > limits.NESTING:
            raise Fatal(self._here(), f"the type nests past the limit of {limits.NESTING} levels")
        return super()._type_modify_decl(decl, modifier)

    def _build_declarations(self, spec: Any, decls: Any, typedef_namespace: bool = False) -> Any:
        if decls[0]["decl"] is None:
            raise self.unexpected("expected a name to declare")
        return super()._build_declarations(spec, decls, typedef_namespace)

    def _parse_declarator_kind(self, kind: str, allow_paren: bool) -> Any:
        """Attributes may stand before a declarator, as in `int a, __attribute__((x)) b`."""
        leading = self._parse_attribute_specifier_sequence()
        named = declarator = super()._parse_declarator_kind(kind, allow_paren)
        while not isinstance(named, c_ast.TypeDecl):
            named = named.type
        named.attributes = [*leading, *named.attributes]
        return declarator

    def _scan_declarator_name_info(self) -> Any:
        self._parse_attribute_specifier_sequence()
        return super()._scan_declarator_name_info()

    def _parse_direct_abstract_declarator(self) -> Any:
        if self._peek_type() == "LPAREN" and self._peek_type(2) not in ("TIMES", "LBRACKET"):
            raise self.unexpected("expected a name or ')'")
        return super()._parse_direct_abstract_declarator()

    def _parse_attribute_specifier_sequence(self) -> Any:
        word = self._peek()
        if word and word.type == QUALIFIER and isinstance(word.value, AttributeGroup):
            return [self._advance().value]
        return []

    def _parse_struct_or_union_specifier(self) -> Any:
        node: Any = super()._parse_struct_or_union_specifier()
        if node.decls is not None:
            node.attributes += self._parse_attribute_specifier_sequence()
        return node

    def _parse_enum_specifier(self) -> Any:
        node: Any = super()._parse_enum_specifier()
        if node.values is not None:
            node.attributes += self._parse_attribute_specifier_sequence()
        return node

    def _parse_pppragma_directive(self) -> Any:
        """The node's `string` is the pragma's token, or the attributes of a statement."""
        word = self._expect("PPPRAGMA")
        content = word.value if isinstance(word.value, AttributeGroup) else word.source
        return c_ast.Pragma(content, word.source.span)

    def _parse_initializer(self) -> Any:
        start = self._here()
        node = super()._parse_initializer()
        if isinstance(node, c_ast.InitList):
            node.coord = start
        return node

    # Expressions

    def _parse_assignment_expression(self) -> Any:
        target = self._parse_conditional_expression()
        if not self._is_assignment_op():
            return target
        word = self._advance()
        value = self._parse_assignment_expression()
        return c_ast.Assignment(word.value, target, value, word.source.span)

    def _parse_binary_expression(self, min_prec: int = 0, lhs: Any = None) -> Any:
        """As pycparser's, but a node stands at its operator."""
        left = self._parse_cast_expression()
        while (level := c_parser._BINARY_PRECEDENCE.get(self._peek_type() or "", -1)) >= min_prec:
            word = self._advance()
            right = self._parse_binary_expression(level + 1)
            left = c_ast.BinaryOp(word.value, left, right, word.source.span)
        return left

    def _parse_cast_expression(self) -> Any:
        # Most operands are a name or a number, and need none of the rules in between.
        if self._peek_type() in ("ID", "INT_CONST_DEC"):
            return self._parse_postfix_expression()
        return super()._parse_cast_expression()

    def _parse_primary_expression(self) -> Any:
        word = self._peek()
        node = super()._parse_primary_expression()
        return Parenthesised(node, word.source.span) if word.type == "LPAREN" else node

    def _parse_constant(self) -> Any:
        token = self._advance().source
        return c_ast.Constant(token.kind, token.text, token.span)

    def _parse_unified_string_literal(self) -> Any:
        """The node's `value` is the list of adjacent literals."""
        pieces = [self._expect("STRING_LITERAL")]
        while self._peek_type() == "STRING_LITERAL":
            pieces.append(self._advance())
        return c_ast.Constant("string", [word.value for word in pieces], pieces[0].source.span)
