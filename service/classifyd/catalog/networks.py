"""Creating, changing and deleting networks."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from classifyd.catalog import keys, retention
from classifyd.catalog.replies import Page, Reply, label_text, moment, page_of
from classifyd.errors import Conflict, Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.model.decision import unknown_classes
from classifyd.policy import Policy
from classifyd.settings import check_settings
from classifyd.store import Store, records
from classifyd.store.database.transactions import Transaction
from classifyd.store.files.blobs import named_files
from classifyd.store.records.networks import NetworkRecord
from classifyd.store.records.retries import Retry
from classifyd.tables import Summary, check_classes


def describe(network: NetworkRecord) -> Reply:
    summary = keys.current_summary(network)
    counts = summary.class_counts(network.allowed_labels)
    return {
        "name": network.name,
        "label": network.label,
        "classes": network.classes or [label for label, _ in counts],
        "classes_declared": network.classes is not None,
        "class_counts": {label_text(label): count for label, count in counts},
        "columns": Summary.from_json(network.summary).kinds(network.given_kinds)
        if summary.rows
        else network.kinds,
        "column_overrides": network.kinds,
        "settings": network.settings,
        **vars(network.policy),
        "rows": summary.rows,
        "live_version": network.live_version,
        "created_at": moment(network.created_at),
    }


def create(store: Store, given: Mapping[str, Any], limits: Limits, retry: Retry | None) -> Reply:
    with store.writing(given["name"]) as transaction:
        records.retries.refuse_repeat(transaction, retry)
        if records.networks.find(transaction, given["name"]):
            raise Conflict("network_exists", f"A network named {given['name']!r} exists already.")
        network = records.networks.add(
            transaction,
            name=given["name"],
            label=given["label"],
            classes=given.get("classes"),
            kinds=merged({}, given.get("columns")),
            settings=check_settings(merged({}, given.get("settings"))),
            policy=Policy().patched(given),
            summary=Summary.merge([]).to_json(),
        )
        _check(network, limits)
        return records.retries.remember(transaction, retry, network.id, describe(network))


def read(store: Store, name: str) -> Reply:
    with store.reading() as transaction:
        return describe(records.networks.named(transaction, name))


def read_page(store: Store, after: str | None, limit: int) -> Page:
    with store.reading() as transaction:
        networks = records.networks.page(transaction, after, limit + 1)
    return page_of(networks, limit, describe, lambda network: network.name)


def change(store: Store, name: str, patch: Mapping[str, Any], limits: Limits) -> Reply:
    indexes = keys.index_ahead(store, name, patch["key"]) if patch.get("key") else {}
    with store.writing(name) as transaction:
        network = records.networks.named(transaction, name)
        old_key = network.policy.key
        fields: dict[str, Any] = {"policy": network.policy.patched(patch)}
        if "settings" in patch:
            fields["settings"] = check_settings(merged(network.settings, patch["settings"]))
        if "columns" in patch:
            fields["kinds"] = merged(network.kinds, patch["columns"])
        if "classes" in patch:
            fields["classes"] = patch["classes"]
        if "live_version" in patch:
            if patch["live_version"] is not None:
                records.versions.numbered(transaction, network, patch["live_version"])
            fields |= promotion_by_hand(network, patch["live_version"])
        network = records.networks.change(transaction, network, **fields)
        _check(network, limits)
        if network.policy.key != old_key:
            network = keys.adopt(store, transaction, network, indexes)
        if "decision" in patch:
            _check_costs(transaction, network)
        # Every stored label must be among declared classes, a replaced row's too.
        Summary.from_json(network.summary).class_counts(network.allowed_labels)
    retention.apply(store, network)
    return describe(network)


def promotion_by_hand(network: NetworkRecord, number: int | None) -> dict[str, Any]:
    """It takes its place on the clock, so that no job submitted earlier undoes it."""
    return {"live_version": number, "clock": network.clock + 1, "live_clock": network.clock + 1}


def delete(store: Store, name: str) -> None:
    with store.deleting(name) as transaction:
        network = records.networks.named(transaction, name)
        files = named_files(transaction, network.id)
        records.networks.mark_deleted(transaction, network)
    try:
        erase_deleted(store)
    finally:
        store.blobs.discard(files)


def erase_deleted(store: Store) -> None:
    with store.reading() as transaction:
        deleted = records.networks.deleted(transaction)
    for network_id, name in deleted.items():
        store.delete_in_steps(name, partial(records.networks.erase, network_id=network_id))


def merged(current: Mapping[str, Any], patch: Mapping[str, Any] | None) -> dict[str, Any]:
    """As in a JSON merge patch: a null removes one key, and a null patch removes all."""
    if patch is None:
        return {}
    return {key: value for key, value in {**current, **patch}.items() if value is not None}


def _check_costs(transaction: Transaction, network: NetworkRecord) -> None:
    """A cost may be for a class of the rows or of the live version."""
    counts = Summary.from_json(network.summary).class_counts(network.allowed_labels)
    classes = [label for label, _ in counts]
    if network.live_version:
        live = records.versions.numbered(transaction, network, network.live_version)
        classes += live.description["classes"]
    if classes:
        for notice in unknown_classes(network.policy, classes):
            raise Invalid(notice.code, notice.message)


def _check(network: NetworkRecord, limits: Limits) -> None:
    if network.classes is not None:
        if len(network.classes) > limits.max_classes:
            detail = (
                f"{len(network.classes)} classes are more than the {limits.max_classes} allowed."
            )
            raise TooLarge("too_many_classes", detail)
        check_classes(network.classes)
    if len(network.kinds) > limits.max_columns:
        detail = f"{len(network.kinds)} columns are more than the {limits.max_columns} allowed."
        raise TooLarge("too_many_columns", detail)
    if network.label in network.kinds:
        detail = f"{network.label!r} is the label, so it cannot be given a kind in `columns`."
        raise Invalid("label_in_columns", detail, column=network.label)
    if network.label in (network.policy.key, network.policy.validation.get("column")):
        detail = f"{network.label!r} is the label, so it cannot be the `key` or split the rows."
        raise Invalid("label_in_columns", detail, column=network.label)
