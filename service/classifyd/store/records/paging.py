"""One page of a list that is ordered by a number."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Select


@dataclass(frozen=True)
class Window:
    limit: int
    after: int | None = None
    order: Literal["oldest", "newest"] = "oldest"

    def of(
        self, query: Select[*tuple[Any, ...]], number: ColumnElement[int]
    ) -> Select[*tuple[Any, ...]]:
        """It fetches one record beyond the limit, which tells whether more follow."""
        backwards = self.order == "newest"
        if self.after is not None:
            query = query.where(number < self.after if backwards else number > self.after)
        return query.order_by(number.desc() if backwards else number).limit(self.limit + 1)
