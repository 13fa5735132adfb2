"""Edits to Python source that leave every other line as it was."""

import ast

_OTHER_OPERATOR = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Lt: ast.GtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Gt,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.And: ast.Or,
    ast.Or: ast.And,
}


def functions(source):
    """The functions and methods that have code on lines of its own, in order. Nested functions go with their parent."""
    found = []
    for node in ast.parse(source).body:
        found += node.body if isinstance(node, ast.ClassDef) else [node]
    defined = [node for node in found if isinstance(node, ast.FunctionDef)]
    return [node for node in defined if _code(node) and _code(node)[0].lineno > node.lineno]


def stub(source, chosen, body="raise NotImplementedError"):
    """The source with `body` in place of the code of these functions. Docstrings stay."""
    lines = source.splitlines(keepends=True)
    for function in sorted(chosen, key=lambda node: -node.lineno):
        first = _code(function)[0]
        start = _first_line(first) - 1
        while not lines[start - 1].strip() or lines[start - 1].lstrip().startswith("#"):
            start -= 1  # comments give the code away
        lines[start : function.end_lineno] = [f"{' ' * first.col_offset}{body}\n"]
    return "".join(lines)


def delete(source, chosen):
    lines = source.splitlines(keepends=True)
    for function in sorted(chosen, key=lambda node: -node.lineno):
        is_method = function.col_offset > 0  # its class may have nothing else
        rest = [f"{' ' * function.col_offset}pass\n"] if is_method else []
        lines[_first_line(function) - 1 : function.end_lineno] = rest
    return "".join(lines)


def tests(source):
    return [function for function in functions(source) if function.name.startswith("test")]


def without_every_second_test(source):
    """A test that another one names stays."""
    names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    return delete(source, [test for test in tests(source)[1::2] if test.name not in names])


def with_a_wrong_operator(source, function, dice):
    """The source with one operator of this function changed, or None if it has none."""
    tree = ast.parse(source)
    copy = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.lineno == function.lineno)
    places = [node for node in ast.walk(copy) if type(_operator(node)) in _OTHER_OPERATOR]
    if not places:
        return None
    node = dice.choice(places)
    other = _OTHER_OPERATOR[type(_operator(node))]()
    if isinstance(node, ast.Compare):
        node.ops[0] = other
    else:
        node.op = other
    code = "\n".join(map(ast.unparse, _code(copy)))
    return stub(source, [function], code.replace("\n", "\n" + " " * _code(function)[0].col_offset))


def _operator(node):
    return node.ops[0] if isinstance(node, ast.Compare) else getattr(node, "op", None)


def _code(function):
    return function.body if ast.get_docstring(function) is None else function.body[1:]


def _first_line(node):
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
