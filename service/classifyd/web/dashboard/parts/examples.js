// Some of a network's own rows, to show what its columns hold and to fill in a form.

import { batchPath, get } from "../api.js";

const fetched = new Map();

/** Resolves to rows, each a Map from column to text, with the classes taking turns. */
export async function exampleRows(network, batches) {
  if (!batches.length) return [];
  const batch = batches.reduce((largest, it) => (it.rows > largest.rows ? it : largest));
  const path = `${batchPath(network.name, batch.id)}/preview`;
  const key = `${path} ${batch.created_at} ${batch.rows}`;
  try {
    if (!fetched.has(key)) fetched.set(key, takingTurns(await get(path), network.label));
    return fetched.get(key);
  } catch {
    return []; // The page works without them.
  }
}

function takingTurns({ columns, sample }, label) {
  const rows = sample.map((cells) => new Map(columns.map((name, at) => [name, cells[at]])));
  const classes = [...Map.groupBy(rows, (row) => row.get(label)).values()];
  return rows.flatMap((_, turn) => classes.flatMap((members) => members[turn] ?? []));
}
