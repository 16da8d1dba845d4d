"""The state of the service as a whole."""

from classifyd.store import Store, records


def readiness(store: Store) -> int:
    """The number of training workers alive. Raises Unavailable if the store cannot be used."""
    store.check()
    with store.reading() as transaction:
        return records.workers.count_alive(transaction)


def counts(store: Store) -> dict[str, int]:
    with store.reading() as transaction:
        return {
            "networks": records.networks.count(transaction),
            "training_workers": records.workers.count_alive(transaction),
            **{
                f"jobs_{state}": records.jobs.count(transaction, state)
                for state in records.jobs.STATES
            },
        }
