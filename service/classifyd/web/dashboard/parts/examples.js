// A few of a network's own rows, to show what its columns hold and to fill in a form.

import { call, networkPath, send } from "../api.js";

/** A batch can only be fetched whole, which a large one is not worth. */
const MOST_CELLS = 500_000;
const fetched = new Map();

/** Resolves to rows, each a Map from column to text; to none if they cannot be had. */
export async function exampleRows(network, batches) {
  const columns = Object.keys(network.columns).length;
  const batch = batches.find(({ rows }) => rows * columns <= MOST_CELLS);
  if (!batch) return [];
  const path = `${networkPath(network.name)}/batches/${batch.id}`;
  const key = `${path} ${batch.created_at}`;
  if (!fetched.has(key))
    await firstRows(path).then(
      (rows) => fetched.set(key, rows),
      () => {},
    );
  return fetched.get(key) ?? [];
}

async function firstRows(path) {
  const body = await (await send("GET", path, { headers: { Accept: "text/csv" } })).blob();
  const query = { _separator: "comma", _header_row: 1 };
  const { columns, sample } = await call("POST", "v1/previews", { body, query });
  return sample.map((cells) => new Map(columns.map((name, at) => [name, cells[at]])));
}
