"""Carries what someone changed in an earlier phase's file into a later one.

The first way that works is taken:

1. The later phase has the very same step, so the edited function stands in for it.
2. The earlier phase's loops run first as they were, and leave its outputs in the workspace.
3. The loops were changed or written by hand too, so that whole kernel runs first.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace

from orchestrator.printing.kernel import Prefix
from orchestrator.printing.launch import launch_arguments
from orchestrator.printing.listing import Listing
from orchestrator.printing.module import HandWritten, UnnamedImplementation
from orchestrator.printing.phase import Edit, Implementation, Phase


@dataclass(frozen=True)
class Generated:
    draft: UnnamedImplementation
    kept: HandWritten
    implementation: Implementation


def generate_with_edits(phase: Phase, done: dict[int, Generated]) -> Generated:
    """`done` is keyed by the `id` of a phase, as each edit's phase lists all the edits before."""
    if id(phase) not in done:
        draft, kept = _draft(phase, done)
        done[id(phase)] = Generated(draft, kept, draft.implementation(kept))
    return done[id(phase)]


def _draft(phase: Phase, done: dict[int, Generated]) -> tuple[UnnamedImplementation, HandWritten]:
    kept = HandWritten()
    required: list[Prefix] = []
    fallback: list[Prefix] = []
    leading: list[str] = []
    for edit in phase.edits:
        original = generate_with_edits(edit.phase, done)
        generated = Listing(original.implementation.source, edit.path)
        edited, earlier = Listing(edit.source, edit.path), original.draft
        names = earlier.function_names(original.kept)
        steps = [x for x in edited.reached_from(edited.entry.body) if x.startswith("pypto_")]
        changed = [name for name in steps if _text(edited, name) != _text(generated, name)]
        if _loops(edited) == _loops(generated):
            _keep(kept, edited, changed)
            kept.functions.update(
                {step.untiled: name for step, name in names.items() if name in changed}
            )
            if changed:
                fallback = [*earlier.prefixes, Prefix(edit.phase)]
        elif changed:
            kept = HandWritten()
            required = fallback = [_whole_kernel(edit, edited, earlier, kept)]
            leading = earlier.expressions
    draft = UnnamedImplementation(phase, required, leading)
    if not kept.functions.keys() <= {step.untiled for step in draft.functions}:
        draft = UnnamedImplementation(phase, fallback, leading)
    return draft, kept


def _text(listing: Listing, name: str) -> list[str]:
    """A function and all that it uses."""
    if (node := listing.function(name)) is None:
        return []
    used = (listing.statements[other] for other in listing.reached_from([node], ["pypto"]))
    return [listing.text(statement) for statement in (node, *used)]


def _inner(listing: Listing, names: Iterable[str]) -> set[str]:
    return set(listing.reached_from(listing.statements[name] for name in names))


def _loops(listing: Listing) -> list[str]:
    """Layers I and J, whatever their comments, options and line breaks."""
    steps = [name for name in listing.statements if name.startswith("pypto_")]
    used = listing.reached_from(listing.entry.body, ["pypto", *steps])
    nodes = (*listing.entry.body, *map(listing.statements.get, used))
    # Releases differ in the order in which they name the other shapes of tensors.
    return sorted(ast.dump(x) for node in nodes if node for x in getattr(node, "body", [node]))


def _keep(kept: HandWritten, listing: Listing, names: list[str]) -> None:
    wanted = {*names, *_inner(listing, names)} - {"pypto"}
    for name, node in listing.statements.items():
        if name in wanted and isinstance(node, ast.Import | ast.ImportFrom):
            kept.imports.append(ast.unparse(node))
        elif name in wanted:
            kept.definitions[name] = listing.text(node)
            kept.steps += [name] * name.startswith("pypto_")


def _whole_kernel(
    edit: Edit, edited: Listing, earlier: UnnamedImplementation, kept: HandWritten
) -> Prefix:
    """The file's jit function becomes a plain one, as a file has only one entry."""
    prefix = launch_arguments(edited, edit.phase, earlier)
    _keep(kept, edited, edited.reached_from(edited.entry.body))
    plain = copy.deepcopy(edited.entry)
    plain.name, plain.decorator_list = f"_{plain.name.removesuffix('_kernel_npu')}_by_hand", []
    for parameter in plain.args.args:
        parameter.annotation = None
    _keep(kept, edited, edited.reached_from(plain.args.defaults))
    kept.definitions[plain.name] = f"@pypto.frontend.function\n{ast.unparse(plain)}"
    return replace(prefix, function=plain.name)
