// Values as people read them.

const ABSENT = "–";

export const whole = (number) => number?.toLocaleString("en") ?? ABSENT;

export const decimal = (number, places = 3) => number?.toFixed(places) ?? ABSENT;

export const counted = (count, one, many = `${one}s`) =>
  `${whole(count)} ${count === 1 ? one : many}`;

/** Rounding never turns "almost all" into all, or "hardly any" into none. */
export function percent(share) {
  if (share == null) return ABSENT;
  if (share > 0.999 && share < 1) return ">99.9%";
  if (share > 0 && share < 0.001) return "<0.1%";
  return share === 0 || share === 1 ? `${share * 100}%` : `${(share * 100).toFixed(1)}%`;
}

/** A number with a long tail of decimals is cut short; anything else stays as it is. */
export function cellText(cell) {
  const text = String(cell ?? "empty");
  return /^-?\d+\.\d{7,}(e-\d+)?$/.test(text) ? String(Number(Number(text).toPrecision(6))) : text;
}

/** A batch that was sent without a name has a long random one. */
export const batchName = (id) => (/^[0-9a-f]{32}$/.test(id) ? `Upload ${id.slice(0, 6)}` : id);

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function duration(seconds) {
  if (seconds == null) return ABSENT;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
}

export const settingName = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export function settingValue(value) {
  if (value == null) return "off";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.join(", ") || "none";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

export const KINDS = {
  number: "Number",
  category: "Category",
  date: "Date",
  text: "Free text",
  ignore: "Ignore",
};
