// Makes one call. The request arrives as JSON on stdin. The reply goes to a file: "+" and JSON, or a message after "-",
// or after "!" if the tool could not be loaded.
//
// Deno lets the main module's static imports read any file. This one has none, and loads the tool by a name that is
// known only at run time, so that every module of the tool is checked against the grants.

const TAKE_A_PATH = "chdir chmod create lstat mkdir open readDir readFile readTextFile realPath remove stat truncate"
  .concat(" utime writeFile writeTextFile").split(" ");
const TAKE_TWO_PATHS = ["copyFile", "rename"];

const { exit, writeTextFileSync } = Deno;
const { rawJSON, stringify } = JSON;

const chunks = [];
for (const buffer = new Uint8Array(65536);;) {
  const count = Deno.stdin.readSync(buffer);
  if (count === null) break;
  chunks.push(buffer.slice(0, count));
}
const decoder = new TextDecoder();
const request = JSON.parse(chunks.map((chunk) => decoder.decode(chunk, { stream: true })).join(""), exactIntegers);
for (const { path, name, type, base64 } of request.uploads) {
  const holder = path.slice(0, -1).reduce((value, key) => value[key], request.inputs);
  holder[path.at(-1)] = Object.assign(Uint8Array.fromBase64(base64), { name, type });
}

// An id of 20 digits must not come out as another one.
function exactIntegers(_key, value, { source }) {
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
}

// A Map or a Set would otherwise come out as {}.
function asJson(_key, value) {
  if (typeof value === "bigint") return rawJSON(String(value));
  return value instanceof Map ? Object.fromEntries(value) : value instanceof Set ? [...value] : value;
}

let failed = "!";

function fail(error) {
  writeTextFileSync(request.reply, failed + (typeof error === "string" ? error : error?.message || Deno.inspect(error)));
  exit(0);
}

// A convenience, and no part of the sandbox: a path as the script knows it works in Deno's own file functions.
function inView(path) {
  const isShown = typeof path === "string" && request.shown.some((top) => `${path}/`.startsWith(`${top}/`));
  return isShown && !path.startsWith(request.view) ? request.view + path : path;
}

for (const [names, count] of [[TAKE_A_PATH, 1], [TAKE_TWO_PATHS, 2]]) {
  for (const name of names.flatMap((name) => [name, `${name}Sync`]).filter((name) => name in Deno)) {
    const original = Deno[name];
    Deno[name] = (...args) => original(...args.map((arg, index) => (index < count ? inView(arg) : arg)));
  }
}

// Deno drops a variable that the tool sets. The process must not have it either: it would obey HTTP_PROXY, for one.
const variables = new Map(Object.entries(Deno.env.toObject()));
Object.assign(Deno.env, {
  get: (name) => variables.get(name),
  has: (name) => variables.has(name),
  set: (name, value) => void variables.set(name, String(value)),
  delete: (name) => void variables.delete(name),
  toObject: () => Object.fromEntries(variables),
});

// Loggers among npm's packages fail without these, so a tool that has packages gets ones that tell nothing of the host.
if (Deno.permissions.querySync({ name: "sys", kind: "umask" }).state === "granted") {
  Object.assign(Deno, { hostname: () => "sandbox", osRelease: () => "0.0.0" });
}

addEventListener("error", (event) => fail(event.error ?? event.message));
addEventListener("unhandledrejection", (event) => fail(event.reason));

try {
  const tool = await import(request.entry);
  const run = tool.run ?? tool.unexportedRun$;
  if (typeof run !== "function") throw new Error("the tool has no function named run");
  failed = "-";
  const result = await run(request.config, request.inputs);
  const json = stringify(result, asJson);
  writeTextFileSync(request.reply, "+" + (json ?? ""));
  // No exit here: writes that the tool did not await must finish.
} catch (error) {
  fail(error);
}
