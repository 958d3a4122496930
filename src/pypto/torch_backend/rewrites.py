"""Puts back together what AOT autograd has taken apart, and moves writes to where they belong."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from pypto.torch_backend.layouts import MemoryLayout, expression_of, is_one
from pypto.torch_backend.operators import aten, is_view

_RESHAPES = (aten.view.default, aten._unsafe_view.default, aten.reshape.default)
_ABOUT_SOURCE = ("stack_trace", "nn_module_stack", "fwd_nn_module_stack")


def rewrite(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.target in _RESHAPES:
            _batched_product(node)
        elif node.target is aten._scaled_dot_product_flash_attention_for_cpu.default:
            _attention(node)
        elif node.target is aten._assert_tensor_metadata.default:
            graph.erase_node(node)
    for node in reversed(graph.nodes):
        if node.op == "call_function" and not node.users and not node.is_impure():
            graph.erase_node(node)
    for node in list(graph.nodes):
        if node.target is aten.copy_.default and node.args[0].op == "placeholder":
            _write_early(node)
        elif node.target is torch.ops.higher_order.with_effects:
            _without_token(node)


def is_alias(node: Node) -> bool:
    """Whether it is a view of its first argument, or one of a list of such."""
    return is_view((node.args[0] if node.target is operator.getitem else node).target)


def root_of(node: Node) -> Node:
    """What it is a view of."""
    while is_alias(node):
        node = node.args[0]
    return node


def readers_of(node: Node) -> Iterator[Node]:
    """Its users, seen through views."""
    for user in node.users:
        yield from readers_of(user) if is_alias(user) else [user]


def _shape(node: Node) -> list[Any]:
    return [*map(expression_of, node.meta["val"].shape)]


def _replace(node: Node, source: Node, op: Any, *args: Any, **kwargs: Any) -> None:
    with node.graph.inserting_before(node):
        new = node.graph.call_function(op, args, kwargs)
    new.meta = {key: source.meta[key] for key in _ABOUT_SOURCE if key in source.meta}
    new.meta["val"] = node.meta["val"]
    node.replace_all_uses_with(new)


def _batched_product(result: Node) -> None:
    """Torch merges the batch axes for `mm` and `bmm`, which would hide them from the scheduler."""
    product, shape = result.args[0], _shape(result)
    if len(product.users) > 1 or len(shape) < 3:
        return

    def unmerged(operand: Node, kept: int) -> Node | None:
        wanted = shape[:-kept] + _shape(operand)[-kept:]
        is_merged = operand.target in _RESHAPES and _shape(operand.args[0]) == wanted
        return operand.args[0] if is_merged else None

    if product.target is aten.bmm.default and _shape(product)[1:] == shape[-2:]:
        if all(operands := [unmerged(x, 2) for x in product.args]):
            _replace(result, product, aten.matmul.default, *operands)
    elif product.target in (aten.mm.default, aten.addmm.default) and not product.kwargs:
        *bias, rows, matrix = product.args
        is_plain = _shape(product)[-1] == shape[-1] and all(len(_shape(x)) == 1 for x in bias)
        if not is_plain or not (rows := unmerged(rows, 1)):
            return
        if matrix.target is aten.t.default:
            _replace(result, product, aten.linear.default, rows, matrix.args[0], *bias)
        elif not bias:
            _replace(result, product, aten.matmul.default, rows, matrix)
        else:
            with result.graph.inserting_before(result):
                weight = result.graph.call_function(aten.t.default, (matrix,))
            with matrix.meta["val"].fake_mode:
                weight.meta["val"] = matrix.meta["val"].t()
            _replace(result, product, aten.linear.default, rows, weight, *bias)


def _attention(fused: Node) -> None:
    """The CPU's own op, whose second result only its own gradient needs."""
    used = [user for user in fused.users if user.users]
    if [user.args[1] for user in used] != [0]:
        return
    query, key, value, *flags = fused.args
    dropout, is_causal = (*flags, False, False)[:2]
    _relate_sizes(query, key, value, fused.kwargs.get("attn_mask"))
    options = dict(fused.kwargs)
    options |= {"is_causal": True} if is_causal else {}
    options |= {"dropout_p": dropout} if dropout else {}
    options |= {"enable_gqa": True} if _shape(query)[1] != _shape(key)[1] else {}
    _replace(
        used[0], fused, aten.scaled_dot_product_attention.default, query, key, value, **options
    )
    for node in (*fused.users, fused):
        fused.graph.erase_node(node)


def _relate_sizes(*operands: Any) -> None:
    """The fake op checks none of these, so torch would keep a symbol for each side."""
    query, key, value, mask = (node and node.meta["val"].shape for node in operands)
    pairs = [(query[0], key[0]), *zip(key, value, strict=True)]
    pairs += zip(reversed(mask or ()), (key[2], *query[2::-1]), strict=False)
    for one, other in pairs:
        if not any(is_one(size) or free_unbacked_symbols(size) for size in (one, other)):
            torch._check(one == other)


def _write_early(write: Node) -> None:
    """AOT autograd writes arguments last. Next to its new value, a cache changes in place."""
    target, value = write.args[:2]
    if not isinstance(value, Node):
        return
    last = max([value, *(x for x in readers_of(target) if x is not write)])
    if write < last:
        return
    while last.next.op == "placeholder" or last.next.target is operator.getitem:
        last = last.next
    if last.next is not write:
        last.append(write)
    old, new = target.meta["val"], value.meta["val"]
    is_alike = (_shape(target), old.dtype) == (_shape(value), new.dtype)
    is_new = root_of(value).op == "call_function"
    if is_new and is_alike and MemoryLayout.of(old) == MemoryLayout.of(new):
        value.replace_all_uses_with(write, lambda user: write < user and not _escapes(user))


def _escapes(node: Node) -> bool:
    """Whether the caller, or an op that may keep it, could get the memory of its operand."""
    readers = [*readers_of(node)] if is_alias(node) else [node]
    return not all(isinstance(x.target, torch._ops.OpOverload) for x in readers)


def _without_token(node: Node) -> None:
    """A token keeps ops with side effects in order, and no op moves here anyway."""
    token, node.target, *args = node.args
    node.args, results = tuple(args), node.meta["val"][1:]
    is_single = len(node.target._schema.returns) < 2
    node.meta["val"] = next(iter(results), None) if is_single else results
    for user in list(node.users):
        if (at := user.args[1]) and not is_single:
            user.args = node, at - 1
        else:
            user.replace_all_uses_with(node if at else token)
            node.graph.erase_node(user)
