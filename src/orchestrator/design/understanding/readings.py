"""What else a design may mean, where its plainest reading does not fit its cases or its golden."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from orchestrator.design.documents.design_set import DesignSet
from orchestrator.design.documents.facts import Fact, TensorEntry

_MOST_PRODUCTS = 4


def other_readings(documents: DesignSet, parameters: Collection[str]) -> Iterator[DesignSet]:
    """`parameters` are the golden's."""
    spec, interfaces = documents.spec, documents.interfaces
    entries = [*spec.tensors, *(interfaces.primary_inputs if interfaces else [])]
    products = list(dict.fromkeys(entry.product for entry in entries if entry.product))
    if len(products) > 1:
        yield _with_products(documents, products)
    for product in products[:_MOST_PRODUCTS]:
        yield _with_products(documents, [product])
    if spec.mentions_broadcast:
        yield _changed(documents, lambda entry: entry.model_copy(update={"may_broadcast": True}))
    if agreed := _agreed_values(documents, parameters):
        changed = spec.model_copy(update={"parameters": spec.parameters | agreed})
        yield replace(documents, spec=changed)


def _agreed_values(documents: DesignSet, parameters: Collection[str]) -> dict[str, Fact[object]]:
    """What all the cases set alike. The golden's default may not fit in one kernel with that."""
    spec, agreed = documents.spec, dict[str, Fact[object]]()
    cases = [case for case in spec.cases if case.is_required]
    shaped = {entry.name for entry in spec.tensors if entry.shape}
    for name in (name for name in parameters if name not in shaped):
        given = [Fact(case.named[name], case.location) for case in cases if name in case.named]
        is_free = name not in spec.parameters or len(given) == len(cases)
        if is_free and len({str(fact.value).lower() for fact in given}) == 1:
            agreed[name] = given[0]
    return agreed


def _with_products(documents: DesignSet, products: list[str]) -> DesignSet:
    """`[N×D]` as one axis."""
    return _changed(
        documents,
        lambda e: e.model_copy(update={"shape": (e.product,)}) if e.product in products else e,
    )


def _changed(documents: DesignSet, change: Callable[[TensorEntry], TensorEntry]) -> DesignSet:
    spec, interfaces = documents.spec, documents.interfaces
    spec = spec.model_copy(update={"tensors": [*map(change, spec.tensors)]})
    if interfaces:
        modules = [
            module.model_copy(update={"outputs": [*map(change, module.outputs)]})
            for module in interfaces.modules
        ]
        inputs = [*map(change, interfaces.primary_inputs)]
        interfaces = interfaces.model_copy(update={"primary_inputs": inputs, "modules": modules})
    return replace(documents, spec=spec, interfaces=interfaces)
