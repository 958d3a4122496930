"""Rewrites a golden's syntax tree so that it reports to the current observer.

Dispatch protocols alone miss `np.zeros(n)`, `math.sqrt(n)`, `len(x)` and `table[index]`, and no
tracer keeps variable names. Line numbers do not change.

    y = np.exp(t[i])    becomes    y = observer.callee(np.exp)(observer.subject(t)[i])
                                   observer.bound("y", y)
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any, cast

from pypto.tracing.loop_syntax import facts_of
from pypto.tracing.observer import current_observer

_OBSERVER = "__observer__"
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.Match, ast.While, ast.Try, ast.Break, ast.Return)


def compile_instrumented(tree: ast.Module, filename: str) -> CodeType:
    tree = ast.fix_missing_locations(_Instrumenter().visit(tree))
    return compile(tree, filename, "exec", dont_inherit=True)


def execute(code: CodeType, namespace: dict[str, Any]) -> None:
    namespace[_OBSERVER] = current_observer
    exec(code, namespace)


def instrumented_function(
    node: ast.FunctionDef | ast.Lambda, original: FunctionType, namespace: dict[str, Any]
) -> FunctionType:
    """Only the body is compiled anew, so no decorator or default is evaluated twice."""
    was = original.__code__
    statement = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    module = compile_instrumented(ast.Module([statement], []), was.co_filename)
    codes = [x for x in module.co_consts if isinstance(x, CodeType) and x.co_name == was.co_name]
    namespace[_OBSERVER] = current_observer
    function = FunctionType(codes[-1], namespace, was.co_name, original.__defaults__)
    function.__kwdefaults__ = original.__kwdefaults__
    return function


def is_instrumented(namespace: dict[str, Any]) -> bool:
    return _OBSERVER in namespace


def changed_names(target: ast.expr) -> Iterator[str]:
    """The variables that assigning to `target`, or calling it, may change."""
    match target:
        case ast.Name(name):
            yield name
        case ast.Tuple(items) | ast.List(items):
            for item in items:
                yield from changed_names(item)
        case ast.Subscript(inner) | ast.Attribute(inner) | ast.Starred(inner):
            yield from changed_names(inner)
        case ast.Call(function, _, keywords):
            outs = [keyword.value for keyword in keywords if keyword.arg == "out"]
            for part in (function, *outs):
                yield from changed_names(part)


def _report(method: str, *arguments: ast.expr) -> ast.expr:
    observer = ast.Call(ast.Name(_OBSERVER, ast.Load()), [], [])
    call = ast.Call(ast.Attribute(observer, method, ast.Load()), list(arguments), [])
    return ast.copy_location(call, arguments[0])


def _always_raised(arm: list[ast.stmt]) -> str | None:
    """The name of the exception in which `arm` ends, if it has no other way out."""
    exits = (ast.Return, ast.Break, ast.Continue)
    if any(isinstance(node, exits) for statement in arm for node in ast.walk(statement)):
        return None
    match arm:
        case [*_, ast.Raise(ast.Call(ast.Name(name)) | ast.Name(name))]:
            return name
        case [*_, ast.Raise()]:
            return ""
    return None


def _negated(test: ast.expr) -> ast.expr:
    is_negation = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
    return test.operand if is_negation else ast.UnaryOp(ast.Not(), test)  # type: ignore[attr-defined]


def _only_makes_contiguous(test: ast.expr, kept: ast.expr, made: ast.expr) -> bool:
    """`kept if test else made` is just `x.contiguous()`, which assumes nothing of the layout."""
    if not isinstance(kept, ast.Name):
        return False
    wanted = f"{kept.id}.is_contiguous()", f"{kept.id}.contiguous()"
    return (ast.unparse(test), ast.unparse(made)) == wanted


def _type(at: ast.expr) -> ast.expr:
    """The built-in, whatever the golden calls `type`."""
    kind = ast.Attribute(
        ast.Attribute(ast.Constant(0), "__class__", ast.Load()), "__class__", ast.Load()
    )
    return ast.copy_location(kind, at)


def _bindings(statement: ast.stmt, targets: list[ast.expr]) -> list[ast.stmt]:
    names = dict.fromkeys(name for target in targets for name in changed_names(target))
    labels = {name: ast.copy_location(ast.Constant(name), statement) for name in names}
    return [
        ast.copy_location(ast.Expr(_report("bound", label, ast.Name(name, ast.Load()))), statement)
        for name, label in labels.items()
    ]


def _rebinding(loop: str, names: Sequence[str], at: ast.stmt) -> ast.stmt:
    """Sets the variables for which the loop has other values."""
    lines = [f" if {name!r} in {loop}.names: {name} = {loop}.names[{name!r}]" for name in names]
    (statement,) = ast.parse("\n".join([f"if {loop}.names:", " pass", *lines])).body
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement


def _mark_skips(body: Sequence[ast.stmt], loop: str) -> None:
    """Shows the loop each condition on which the rest of a trip hangs."""

    def asked(test: ast.expr, goes_on_if: bool) -> ast.expr:
        if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == goes_on_if:
            test.values = [asked(part, goes_on_if) for part in test.values]
            return test
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test.operand = asked(test.operand, not goes_on_if)
            return test
        method = ast.Attribute(ast.Name(loop, ast.Load()), "hangs_on", ast.Load())
        return ast.copy_location(ast.Call(method, [test, ast.Constant(goes_on_if)], []), test)

    for statement in (x for x in body if isinstance(x, ast.If) and not x.orelse):
        if [*map(type, statement.body)] == [ast.Continue]:
            statement.test = asked(statement.test, False)
        elif statement is body[-1] and _always_raised(statement.body) is None:
            statement.test = asked(statement.test, True)
            _mark_skips(statement.body, loop)


class _Instrumenter(ast.NodeTransformer):
    _is_in_function = False

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        node.func = _report("callee", node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        node.value = (
            node.value if isinstance(node.ctx, ast.Load) else _report("changed", node.value)
        )
        node.value = _report("subject", node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _report("changed", node.value, ast.Constant(True))
        if node.attr == "dtype" and isinstance(node.ctx, ast.Load):
            return _report("dtype_of", node.value)
        if node.attr == "__class__" and isinstance(node.ctx, ast.Load):
            return ast.copy_location(
                ast.Call(_report("callee", _type(node)), [node.value], []), node
            )
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        operands = [node.left, *node.comparators]
        is_identity = any(isinstance(op, ast.Is | ast.IsNot) for op in node.ops)
        if is_identity and sum(not isinstance(x, ast.Constant) for x in operands) > 1:
            node.left, *node.comparators = (
                _report("compared", operand, ast.Constant(id(node)), ast.Constant(position))
                for position, operand in enumerate(operands)
            )
        return node

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        self.generic_visit(node)
        patterns = (part for case in node.cases for part in ast.walk(case.pattern))
        if any(isinstance(pattern, ast.MatchClass) for pattern in patterns):
            node.subject = _report("matched", node.subject)
        return node

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        is_straight = not any(isinstance(part, _BRANCHES) for part in ast.walk(node))
        facts = facts_of(node) if self._is_in_function else None
        if facts is None:
            self.generic_visit(node)
            node.iter = _report("trips", node.iter) if is_straight else node.iter
            return [node]
        loop = f"_loop_{node.lineno}_{node.col_offset}"
        _mark_skips(node.body, loop)
        self.generic_visit(node)
        start = _report(
            "loop", node.iter, ast.Constant(cast(Any, tuple(facts))), ast.Constant(is_straight)
        )
        node.iter = ast.copy_location(ast.Name(loop, ast.Load()), start)
        node.body.insert(0, _rebinding(loop, facts.assigned, node))
        opening = ast.copy_location(ast.Assign([ast.Name(loop, ast.Store())], start), node)
        return [opening, node, _rebinding(loop, facts.assigned, node)]

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.ClassDef) -> ast.stmt:
        before = self._is_in_function
        sets_outer = any(isinstance(x, ast.Global | ast.Nonlocal) for x in ast.walk(node))
        self._is_in_function = isinstance(node, ast.FunctionDef) and not sets_outer
        self.generic_visit(node)
        self._is_in_function = before
        return node

    visit_ClassDef = visit_FunctionDef

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> list[ast.stmt]:
        names = ast.copy_location(ast.Constant(", ".join(node.names)), node)
        return [node, ast.copy_location(ast.Expr(_report("changed", names)), node)]

    visit_Nonlocal = visit_Global

    def visit_List(self, node: ast.List | ast.ListComp | ast.Dict) -> ast.expr:
        self.generic_visit(node)
        is_target = isinstance(node, ast.List) and not isinstance(node.ctx, ast.Load)
        return node if is_target else _report("made", node)

    visit_ListComp = visit_Dict = visit_List

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return self._guarding(node, True, "AssertionError")

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        for test, kept, made in (
            (node.test, node.body, node.orelse),
            (_negated(node.test), node.orelse, node.body),
        ):
            if _only_makes_contiguous(test, kept, made):
                return self.visit(made)
        return self.generic_visit(node)

    def visit_If(self, node: ast.If) -> Any:
        match node:
            case ast.If(test, [ast.Assign([kept], made) as assignment], []):
                if _only_makes_contiguous(_negated(test), kept, made):
                    return self.visit(assignment)
        for arm, outcome in ((node.body, False), (node.orelse, True)):
            if (raises := _always_raised(arm)) is not None:
                return self._guarding(node, outcome, raises)
        self.generic_visit(node)
        return node

    def _guarding(self, node: ast.If | ast.Assert, outcome: bool, raises: str) -> ast.stmt:
        test, node.test = node.test, ast.Constant(None)
        self.generic_visit(node)
        node.test = self._expecting(test, outcome, raises)
        return node

    def _expecting(self, test: ast.expr, outcome: bool, raises: str) -> ast.expr:
        match test:
            case ast.UnaryOp(ast.Not()):
                test.operand = self._expecting(test.operand, not outcome, raises)
            case ast.Call(ast.Name("bool"), [operand], []):
                return self._expecting(operand, outcome, raises)
            case ast.BoolOp(connective, operands):
                free = 0 if isinstance(connective, ast.And) == outcome else len(operands) - 1
                operands[:free] = map(self.visit, operands[:free])
                operands[free:] = [self._expecting(x, outcome, raises) for x in operands[free:]]
            case _:
                details = [ast.Constant(outcome), *map(ast.Constant, (ast.unparse(test), raises))]
                return _report("expect", self.visit(test), *details)
        return test

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        return self._followed_by_bindings(node, node.targets)

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        return self._followed_by_bindings(node, [node.target])

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        if node.value is None:
            return [node]
        bindings = _bindings(node, [node.target])
        node.value = self.visit(node.value)  # dataclasses read annotations as text
        return [node, *bindings]

    def visit_Expr(self, node: ast.Expr) -> list[ast.stmt]:
        return self._followed_by_bindings(node, [node.value])

    def visit_match_case(self, node: ast.match_case) -> ast.match_case:
        pattern, node.pattern = node.pattern, ast.MatchAs()  # patterns take no calls
        self.generic_visit(node)
        node.pattern = pattern
        return node

    def _followed_by_bindings(self, node: ast.stmt, targets: list[ast.expr]) -> list[ast.stmt]:
        bindings = _bindings(node, targets)
        self.generic_visit(node)
        return [node, *bindings]
