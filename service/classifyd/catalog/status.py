"""The state of the service as a whole."""

from classifyd.store import Store, job_rows, network_rows, worker_rows


def readiness(store: Store) -> int:
    """The number of training workers alive. Raises Unavailable if the store cannot be used."""
    store.check()
    with store.reading() as transaction:
        return worker_rows.count_alive(transaction)


def counts(store: Store) -> dict[str, int]:
    with store.reading() as transaction:
        return {
            "networks": network_rows.count(transaction),
            "training_workers": worker_rows.count_alive(transaction),
            **{f"jobs_{state}": job_rows.count(transaction, state) for state in job_rows.STATES},
        }
