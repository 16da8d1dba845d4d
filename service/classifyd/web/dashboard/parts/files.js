// Choosing files, and storing them as batches. Only the service reads them.

import { batchPath, call, get } from "../api.js";
import { h, svg } from "../dom.js";
import { counted } from "../format.js";
import { announce, refresh } from "../router.js";
import { ask, choice } from "./dialog.js";
import { busy, toast } from "./feedback.js";
import { rereadButton, sendFile } from "./reading.js";

/** Files that arrive while `onFiles` is at work wait their turn. */
export function dropZone(title, onFiles, kinds = "CSV, Excel, Parquet or JSON") {
  let queue = Promise.resolve();
  function take([...files]) {
    if (files.length) queue = queue.then(() => busy(zone, () => onFiles(files)));
  }
  const input = h("input.hidden-text", {
    type: "file",
    multiple: true,
    onchange() {
      take(input.files);
      input.value = ""; // So that the same file can be chosen again.
    },
  });
  const zone = h(
    "label.drop-zone",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop(event) {
        zone.classList.remove("over");
        take(event.dataTransfer.files);
      },
    },
    input,
    svg(
      "svg",
      { viewBox: "0 0 24 24", "aria-hidden": "true" },
      svg("path", { d: "M12 15V4M7.5 8.5 12 4l4.5 4.5M4 15v5h16v-5" }),
    ),
    h("strong", title),
    h("small", `Drop ${kinds} here, or `, h("u", "choose a file")),
  );
  return zone;
}

/** Works on every file, though some fail, and then throws the failures together. */
export async function forEachFile(files, work) {
  const failures = [];
  for (const file of files) {
    await work(file).catch((error) => failures.push(`${file.name}: ${error.message}`));
  }
  if (failures.length) throw new Error(failures.join("\n"));
}

/** The name without its ending: sales.2024.csv.gz gives sales.2024. */
export const stem = (file) => file.name.replace(/(?<=.)\.[a-z]\w*(\.gz)?$/i, "");

/** Adds the files to a network, runs `show` to put the result on the page, and says how it went. */
export async function storeFiles(name, files, show) {
  let rows = 0;
  const failure = await forEachFile(files, async (file) => {
    const batch = await sendFile(file, (query) => storeBatch(name, file, query));
    rows += batch?.rows ?? 0;
  }).catch((error) => error);
  await show();
  if (rows) toast(`Stored ${counted(rows, "row")}.`);
  if (failure) announce(failure.message);
}

/**
 * A batch is named after its file, and two files may share a name. So the service is told to
 * replace nothing until the person has been asked. Resolves to null if they call it off.
 */
export async function storeBatch(name, file, query) {
  const wanted = batchId(file, query);
  const put = (id, headers) => putBatch(batchPath(name, id), file, query, headers);
  const putNew = (id) =>
    put(id, { "If-None-Match": "*" }).catch((problem) => {
      if (problem.code !== "batch_exists") throw problem;
    });

  let batch = await putNew(wanted);
  if (batch) return batch;
  const { rows } = await get(batchPath(name, wanted));
  const answer = await ask(
    `${wanted} is here already`,
    h("p", `It has ${counted(rows, "row")}. Replace it only if yours is a newer copy of them.`),
    choice("Keep both", "both"),
    choice("Replace it", "replace", "danger"),
  );
  if (answer !== "both") return answer ? put(wanted) : null;
  for (let copy = 2; !batch; copy++) batch = await putNew(`${wanted}-${copy}`);
  return batch;
}

/** The files stored since the page was loaded, by their batch's path and time. */
const uploads = new Map();

async function putBatch(path, file, query, headers) {
  const batch = await call("PUT", path, { body: file, query, headers });
  uploads.set(`${path} ${batch.created_at}`, { file, query });
  return batch;
}

/** Reads a batch's file again in another way, if the browser still has it. */
export function rereadBatchButton(name, batch) {
  const path = batchPath(name, batch.id);
  const { file, query } = uploads.get(`${path} ${batch.created_at}`) ?? {};
  const again = () => sendFile(file, () => putBatch(path, file, query), query).then(refresh);
  return file && rereadButton(file, query, again);
}

function batchId(file, query) {
  const name = [file.name, query._sheet].filter(Boolean).join("-").normalize();
  return [...name.replace(/^\.|[/\\\p{Control}]/gu, "_")].slice(0, 190).join("");
}
